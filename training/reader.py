"""Fits the model that tells a question's kind, on language/examples.txt.

python training/reader.py. It also prints how many examples it gets right when they are left out, a fifth at a time.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy.optimize
import scipy.sparse

from spatioroute.cache import digest
from spatioroute.fitted import save_weights, softmax
from spatioroute.language import intent
from spatioroute.language.parsing.lexicon import meanings
from spatioroute.language.parsing.phrases import PLACE, phrases_of
from spatioroute.language.parsing.tokens import THING, Token, tokens_of
from spatioroute.language.reader import NOT_MEASURED
from spatioroute.language.sentences import message_of
from spatioroute.mapping.names import KNOWN
from spatioroute.reasoning.query import Thing, Way

COPIES = 12  # Of each example, with noise.
PENALTY = 0.4
IDLE = 3  # The kinds that must use a word.
# Words that mean the same in any kind of question.
OF_ANY = """
the a an this that these those , 's and i me my am is are be do does there here now just still even also of in at to it
from where standing sitting current currently position location spot room ROOM PLACE PRONOUN THING UNIT located about
would could you we us right then so yet perspective
"""
TAIL_WORDS = ["zzz", "zzz", "zzz", "zzz", "is", "has", "i", "can", "to", "use", "for", "THING", "QUALITY", "with", "of"]
random = np.random.default_rng(0)


def examples():
    kind = None
    for line in intent.EXAMPLES.read_text().splitlines():
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            kind = heading[1]
        elif line and not line.startswith("#"):
            yield kind, line


def noisy(kind, phrases, uses):
    """With a rare word unknown, a common one left out, or a thing placed."""
    if kind not in NOT_MEASURED:  # One word may be all that tells those from a question that is measured.
        phrases = [phrase for phrase in phrases if phrase.tag or len(phrases) < 5 or random.random() > 0.05]
    if kind != "exists":
        phrases = [
            replace(p, value=replace(p.value, way=Way(90))) if p.tag == THING and random.random() < 0.3 else p
            for p in phrases
        ]
    if kind in ("looks", "color", "shape") and random.random() < 0.3:
        phrases = [*phrases, Token("behind me", PLACE, Thing(way=Way(180)))]
    if kind in ("identify", "direction", "looks") and len(phrases) > 2 and random.random() < 0.3:
        # A clause of any words, as in "what is behind me that has a flat top".
        tail = [
            Token(word) if word.islower() else Token("x", word, Thing(("x",)))
            for word in random.choice(TAIL_WORDS, random.integers(1, 5))
        ]
        phrases = [*phrases, Token("to" if kind == "direction" else "that"), *tail]
    symbols = map(intent.symbol_of, phrases)
    forgetting = 0.4 if kind == "looks" else 0.1
    return intent.features_of(
        [intent.UNKNOWN if not uses[s] or (uses[s] <= 2 and random.random() < forgetting) else s for s in symbols],
        phrases,
    )


def fit(rows, kinds):
    uses = Counter(intent.symbol_of(phrase) for _, phrases in rows for phrase in phrases)
    features = [noisy(kind, phrases, uses) for kind, phrases in rows for _ in range(COPIES)]
    index = {feature: number for number, feature in enumerate(sorted(set().union(*features)))}
    cells = [(row, index[feature]) for row, found in enumerate(features) for feature in found]
    inputs = scipy.sparse.csr_array((np.ones(len(cells)), tuple(np.array(cells).T)))
    wanted = np.eye(len(kinds))[np.repeat([kinds.index(kind) for kind, _ in rows], COPIES)]

    def loss(flat):
        weights = flat.reshape(len(index), -1)
        chances = softmax(inputs @ weights)
        gradient = inputs.T @ (chances - wanted) + PENALTY * weights
        return -np.log(chances[wanted > 0]).sum() + PENALTY * (flat**2).sum() / 2, gradient.ravel()

    found = scipy.optimize.minimize(
        loss, np.zeros(len(index) * len(kinds)), jac=True, method="L-BFGS-B", options={"maxiter": 150}
    )
    return index, found.x.reshape(len(index), -1)


def predicted(index, weights, phrases):
    symbols = [
        symbol if symbol in index or symbol in OF_ANY.split() else intent.UNKNOWN
        for symbol in map(intent.symbol_of, phrases)
    ]
    return weights[[index[f] for f in intent.features_of(symbols, phrases) if f in index]].sum(axis=0).argmax()


def shape(phrases):
    """What the model is told. "Which way is the sun" and "which way is the door" differ only on the map."""
    return tuple(map(intent.symbol_of, phrases))


def plain_words(lines):
    """Those that are no nouns. A rare word that only ever follows "the" is one."""
    uses = Counter()
    for line in lines:
        for before, token in pairwise([Token(""), *tokens_of(line)]):
            uses[token.text] += 0 if token.tag else 1 if before.text in ("the", "my", "a") else 3
    return {word for word, weight in uses.items() if weight >= 3} | {*OF_ANY.split(), *meanings("people")} - KNOWN


def main():
    lines = list(examples())
    kinds = list(dict.fromkeys(kind for kind, _ in lines))
    plain = plain_words(line for _, line in lines)
    rows = [(kind, phrases_of(message_of(tokens_of(line, plain)).questions[0])) for kind, line in lines]
    measured = {shape(phrases) for kind, phrases in rows if kind not in NOT_MEASURED}
    rows = [(kind, phrases) for kind, phrases in rows if kind not in NOT_MEASURED or shape(phrases) not in measured]
    right = 0
    for fold in np.array_split(random.permutation(len(rows)), 5):
        model = fit([row for number, row in enumerate(rows) if number not in fold], kinds)
        right += sum(kinds[predicted(*model, rows[number][1])] == rows[number][0] for number in fold)
    print(f"{right} of {len(rows)} examples get their kind when left out")
    index, weights = fit(rows, kinds)
    usual = {
        f"of {kind}": sorted({intent.symbol_of(p) for k, phrases in rows if k == kind for p in phrases})
        for kind in kinds
    }
    spread = Counter(symbol for kind in kinds if kind not in NOT_MEASURED for symbol in usual[f"of {kind}"])
    idle = sorted(symbol for symbol, uses in spread.items() if uses >= IDLE)
    notes = {
        "kinds": kinds,
        "idle": idle,
        "plain": sorted(plain),
        "of any": OF_ANY.split(),
        "examples": digest(lines),
        **usual,
    }
    save_weights(intent.WEIGHTS, {"weight": weights}, list(index), **notes)


if __name__ == "__main__":
    main()
