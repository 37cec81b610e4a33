"""Writes the dictionary that typos are mended by.

python training/words.py MAPS, where MAPS holds situations_train.jsonl.

It has the words that a typo may become, likeliest first: ours, and the common ones of SQA3D's training
situations. It also has the other real words that lie one slip from those, from BERT's vocabulary.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from transformers import AutoTokenizer

from spatioroute.fitted import save_weights
from spatioroute.language.intent import EXAMPLES
from spatioroute.language.parsing import words
from spatioroute.language.parsing.lexicon import LEXICON
from spatioroute.mapping.names import KNOWN

COMMON = 10  # Uses in the situations.
REAL_WORDS = 30_000  # Of BERT's tokens, by rank.


def letters(text):
    return re.findall(r"[a-z]{2,}", re.sub(r"#.*", "", text.lower()))


def main(maps):
    situations = [
        json.loads(line)["situation"] for line in Path(maps, "situations_train.jsonl").read_text().splitlines()
    ]
    used = Counter(word for text in situations for word in letters(text))
    ours = Counter({word: uses for word, uses in Counter(letters(EXAMPLES.read_text())).items() if uses > 1})
    ours.update(letters(" ".join(KNOWN)))
    ours.update(letters(LEXICON.read_text().partition("[filler]")[2]))
    ours.update(f"{name}s" for name in KNOWN if " " not in name and not name.endswith("s"))
    targets = sorted(
        {*ours, *(word for word, uses in used.items() if uses >= COMMON)}, key=lambda w: (-used[w] - 50 * ours[w], w)
    )
    near = {shortened for word in targets for shortened in words.shortenings(word)}
    vocabulary = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").get_vocab()
    real = {word for word, rank in vocabulary.items() if rank < REAL_WORDS and word.isascii() and word.isalpha()}
    real |= set(letters(EXAMPLES.read_text()))
    others = sorted(word for word in real - set(targets) if len(word) > 3 and near & words.shortenings(word))
    save_weights(words.DICTIONARY, {}, targets + others, targets=targets)
    print(f"{len(targets)} words to mend to, and {len(others)} to leave alone")


if __name__ == "__main__":
    main(*sys.argv[1:])
