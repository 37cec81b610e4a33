"""Varies a training pair without changing what it means, so that the parser learns structure and not nouns."""

import re
from dataclasses import dataclass

from pairs import expand

from spatioroute.language.spelling import load_vocabulary
from spatioroute.language.words import WORDS, join_words, read_number, split_words
from spatioroute.mapping.names import KNOWN, ROOMS, STRUCTURE, canonical
from spatioroute.reasoning.queries import METRES_IN, Call, Query, parse_query, rewrite, walk

NAMES = sorted(KNOWN - STRUCTURE - {"corner"})
RARE_WORDS = [
    word for word in list(load_vocabulary())[3000:] if word.isalpha() and len(word) > 3 and word[-1] not in "sdyg"
]
NOT_NAMES = {"colored", "shaped", "described", "in_room", "room_type"}  # Their texts are no names of things.
MIRRORED = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Sample:
    kind: str
    words: tuple[str, ...]
    query: Query

    @classmethod
    def of(cls, pair):
        return cls(pair.kind, tuple(split_words(pair.text)), parse_query(pair.query))

    def replaced(self, old_words, new_words, change):
        """Return the sample with some words replaced wherever they stand, and its query rewritten by `change`."""
        words = list(self.words)
        for start in reversed(find_spans(self.words, old_words)):
            words[start : start + len(old_words)] = new_words
        return Sample(self.kind, tuple(words), Query(tuple(rewrite(node, change) for node in self.query.statements)))

    @property
    def calls(self):
        return [node for node in walk(*self.query.statements) if isinstance(node, Call)]

    @property
    def names(self):
        """The names of things that are copied from the text, and that share no word with another."""
        texts = list(dict.fromkeys(node for node in walk(*self.query.statements) if isinstance(node, str)))
        others = [
            text
            for call in self.calls
            for text in call.args[call.op in ("color", "shape") :]
            if call.op in {*NOT_NAMES, "color", "shape"}
        ]
        return [
            text
            for text in texts
            if text not in others
            and canonical(text) not in {*STRUCTURE, *ROOMS}
            and find_spans(self.words, split_words(text))
            and not any(set(split_words(text)) & set(split_words(other)) for other in texts if other != text)
        ]


def find_spans(words, part):
    return [start for start in range(len(words)) if list(words[start : start + len(part)]) == list(part)]


def rename(sample, name, new):
    return sample.replaced(split_words(name), split_words(new), lambda node: new if node == name else None)


def swap_names(sample, random):
    for name in sample.names:
        if random.random() < 0.6:
            draw, plural = random.random(), name.endswith("s") and not name.endswith("ss")
            new = random.choice(RARE_WORDS if draw < 0.12 else NAMES)
            if 0.08 < draw < 0.15:
                new = f"{random.choice(RARE_WORDS)} {new}"
            if plural:
                new += "es" if new.endswith(("s", "ch", "sh", "x")) else "s"
            elif draw > 0.97:
                new += f" {random.randint(1, 12)}"
            if not set(split_words(new)) & set(sample.words):
                sample = rename(sample, name, misspell(new, random) if random.random() < 0.07 else new)
    return sample


def swap_numbers(sample, random):
    for call in sample.calls:
        old = next((argument for argument in call.args if isinstance(argument, float)), None)
        spelled = [word for word in sample.words if read_number(word) == old and word not in ("a", "an", "twice")]
        if old is None or len(spelled) != 1 or re.search(r"(st|nd|rd|th|half.*)$", spelled[0]):
            continue
        if call.op in METRES_IN and call.op != "steps":
            new = random.choice([random.randint(2, 12), random.randint(10, 250), round(random.uniform(0.2, 6), 1)])
        else:
            new = random.randint(2, 179 if call.op == "turn" else 12)
        if old not in (0, 1, 180) and new not in map(read_number, sample.words):
            word = WORDS.get(str(new), str(new)) if random.random() < 0.4 else str(new)
            if not any(spelled[0] in split_words(name) for name in sample.names):
                sample = sample.replaced(spelled, [word], {old: float(new)}.get)
    return sample


def mirror(sample):
    """Return the sample with left and right swapped, if each of those words is a direction in its query."""
    sides = sorted(call.op.rpartition("_")[2] for call in sample.calls if call.op.endswith(tuple(MIRRORED)))
    if sides != sorted(word for word in sample.words if word in MIRRORED):
        return sample

    def change(node):
        if isinstance(node, Call) and node.op.endswith(tuple(MIRRORED)):
            return Call(re.sub("left|right", lambda side: MIRRORED[side[0]], node.op))
        return None

    swapped = Sample(sample.kind, tuple(MIRRORED.get(word, word) for word in sample.words), sample.query)
    return swapped.replaced(["\0"], [], change)


def graft(sample, sections, random):
    """Return the sample with the plain name that ends it, if any, replaced by a longer description."""
    words = sample.words[:-1] if sample.words[-1] in "?.!" else sample.words
    heads = [call.args[0] for call in sample.calls if call.args and call.op in ("objects", "item", "ignore")]
    for name in sample.names:
        phrase = ["the", *split_words(name)]
        if list(words[-len(phrase) :]) == phrase and name not in heads and words.count(phrase[-1]) == 1:
            thing = Sample.of(expand(random.choice(sections["THING"]), sections, random, depth=1))
            return sample.replaced(phrase, thing.words, {name: thing.query.statements[0]}.get)
    return sample


def misspell(word, random):
    place = random.randrange(1, len(word) - 1) if len(word) > 3 and word.isalpha() else None
    if place is None:
        return word
    start, letter, rest = word[:place], word[place], word[place + 1 :]
    return random.choice([start + rest, start + letter * 2 + rest, start + rest[0] + letter + rest[1:]])


def add_politeness(sample, sections, random):
    before, _, after = expand(random.choice(sections["POLITENESS"]), sections, random).text.partition("...")
    words = sample.words[:-1] if after and sample.words[-1] in "?.!" else sample.words
    return Sample(sample.kind, (*split_words(before), *words, *split_words(after)), sample.query)


def roughen(sample, random):
    """Return the sample as someone might type it: with a typo, or other punctuation."""
    words = list(sample.words)
    if random.random() < 0.5:
        words = words[:-1] or words if words[-1] in "?.!" else [*words, "?" if sample.kind == "question" else "."]
    if random.random() < 0.1:
        words = [word for word in words if word not in ",.?"] or words
    quoted = {word for node in walk(*sample.query.statements) if isinstance(node, str) for word in split_words(node)}
    place = random.randrange(len(words))
    if random.random() < 0.2 and words[place] not in quoted and read_number(words[place]) is None:
        words[place] = misspell(words[place], random)
    if random.random() < 0.04:
        words = [word for word in words if word != "the" or word in quoted] or words
    return Sample(sample.kind, tuple(words), sample.query)


def vary(sample, sections, random):
    if sample.kind != "situation" and random.random() < 0.12:
        sample = graft(sample, sections, random)
    if random.random() < 0.65:
        sample = swap_numbers(swap_names(sample, random), random)
    if sample.kind == "question" and random.random() < 0.15:
        sample = add_politeness(sample, sections, random)
    return roughen(mirror(sample) if random.random() < 0.4 else sample, random)


def normalise(query):
    """Return the query with its names spelled as the parser would copy them."""

    def respell(node):
        return join_words(split_words(node)) if isinstance(node, str) else None

    return Query(tuple(rewrite(node, respell) for node in query.statements))
