"""Checks the parser's training data: that each query is valid, and that its names and numbers can be written.

python training/parser/check.py [DATA] [--only FILE]. With DATA, the folder of data sets, it checks the labels too.
"""

import argparse
import random

from pairs import KINDS, expand, read_examples, read_labels

from spatioroute.language.parser.actions import IMPLIED_NUMBER
from spatioroute.language.words import read_number, split_words
from spatioroute.mapping.names import KNOWN, canonical
from spatioroute.reasoning.queries import Call, QueryError, parse_query, walk

TRIES = 6  # Of each line that has alternatives.


def find_fault(pair):
    """Return what is wrong with a plain pair, or None."""
    try:
        query = parse_query(pair.query)
    except QueryError as error:
        return str(error)
    if (pair.kind == "situation") == bool(query.questions):
        return "A situation has only stance, and any other text asks for something."
    words = split_words(pair.text)
    for node in (node for node in walk(*query.statements) if not isinstance(node, Call)):
        if not isinstance(node, str):
            if node not in (IMPLIED_NUMBER, *map(read_number, words)):
                return f"The number {node:g} is not in the text."
        elif f" {' '.join(split_words(node))} " not in f" {' '.join(words)} " and canonical(node) not in KNOWN:
            return f"{node!r} is not in the text, and is no known name."
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    sections, draws, faults = read_examples(), random.Random(0), {}
    lines = [line for kind in KINDS for line in sections[kind] if line.where.startswith(arguments.only)]
    labels = read_labels(arguments.data).values() if arguments.data else ()
    pairs = [pair for pair in labels if pair.where.startswith(arguments.only)]
    for line in lines:
        try:
            pairs += [expand(line, sections, draws) for _ in range(TRIES if {"{", "$"} & set(line.text) else 1)]
        except (KeyError, IndexError) as error:
            faults[line.where] = f"A phrase is not defined, or is not in the text: {error}"
    for pair in pairs:
        if fault := find_fault(pair):
            faults[pair.where] = f"{fault}\n    {pair.text} => {pair.query}"
    for where, fault in faults.items():
        print(f"{where}: {fault}")
    print(f"{len({pair.where for pair in pairs})} lines, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    raise SystemExit(main())
