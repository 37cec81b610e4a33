"""Writes the usual sizes, heights and neighbours of things, from the annotated boxes of SQA3D's training rooms.

python training/priors.py MAPS, where MAPS holds annotated_train.json.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from spatioroute.fitted import save_weights
from spatioroute.mapping import priors
from spatioroute.mapping.names import STRUCTURE
from spatioroute.mapping.supplied import read_maps

LEAST = 4  # Boxes of a name.
SMOOTHING = 20  # Imagined boxes of each name, with average neighbours.


def neighbours(rooms, names):
    near, totals = np.zeros((len(names), len(names))), np.zeros(len(names))
    for room in rooms:
        chosen = [number for number, name in enumerate(room.names) if name in names]
        labels = np.array([names.index(room.names[number]) for number in chosen], int)
        close = (room.gaps_between(chosen, chosen) < priors.NEAR) & ~np.eye(len(chosen), dtype=bool)
        np.add.at(near, labels, close @ np.eye(len(names))[labels] > 0)
        np.add.at(totals, labels, 1)
    by_chance = (near.sum(axis=0) + 1) / totals.sum()
    return np.log((near + SMOOTHING * by_chance) / (totals[:, None] + SMOOTHING) / by_chance)


def main(maps):
    rooms, found = read_maps(Path(maps, "annotated_train.json")).values(), defaultdict(list)
    for room in rooms:
        for name, low, high in zip(room.names, room.low, room.high, strict=True):
            found[name].append(priors.measures(high - low, low[2] - room.floor))
    names = sorted(name for name, rows in found.items() if len(rows) >= LEAST and name not in STRUCTURE)
    random = np.random.default_rng(0)
    arrays = {
        "samples": np.array([np.resize(random.permutation(found[name]), (priors.SAMPLES, 4)) for name in names]),
        "counts": np.array([len(found[name]) for name in names]),
        "neighbours": neighbours(rooms, names),
    }
    save_weights(priors.WEIGHTS, arrays, names)


if __name__ == "__main__":
    main(*sys.argv[1:])
