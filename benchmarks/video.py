"""Measures rooms from plain video: time, scale, and directions between large objects that occur once.

python benchmarks/video.py MAPS VIDEO..., where MAPS holds true maps by scene id, and each video is named by its id.
"""

import sys
import time
from collections import Counter
from itertools import combinations, permutations
from pathlib import Path

import numpy as np

from spatioroute import SpatialAgent, SpatioRouteError
from spatioroute.mapping.supplied import read_maps

LARGE, HIGH = 0.6, 0.35  # Metres along the longer side, and in height.
APART, CLEAR = 1.0, 25  # Metres between centres, and degrees from straight ahead or behind: less is a close call.


def landmarks(room):
    """Nothing else in the room may go by their names, as a coffee table does by "table"."""
    sides = room.high - room.low
    return [
        n
        for n in room.things
        if len(room.named(room.names[n])) == 1 and sides[n, :2].max() > LARGE and sides[n, 2] > HIGH
    ]


def questions(room):
    for a, b, c in permutations(landmarks(room), 3):
        ahead, toward = (complex(*(room.centres[n] - room.centres[a])[:2]) for n in (b, c))
        if (
            min(abs(ahead), abs(toward)) > APART
            and CLEAR < abs(angle := np.angle(toward / ahead, deg=True)) < 180 - CLEAR
        ):
            names = [room.names[n] for n in (a, b, c)]
            text = "Standing by the {} and facing the {}, is the {} on my left or right?".format(*names)
            yield text, "left" if angle > 0 else "right"


def scale(room, truth):
    """Of distances between the objects that both maps have once."""
    both = [
        (found[0], n)
        for n in truth.things
        if len(found := room.named(truth.names[n])) == 1 == truth.names.count(truth.names[n])
    ]
    spans = [
        [np.linalg.norm(own.centres[a[k]] - own.centres[b[k]]) for k, own in enumerate((room, truth))]
        for a, b in combinations(both, 2)
    ]
    return np.median([mine / true for mine, true in spans if true > APART] or [np.nan])


def main(maps, *videos):
    agent, truths = SpatialAgent(), read_maps(Path(maps))
    for video in map(Path, videos):
        truth, started = truths[video.stem], time.perf_counter()
        try:
            room = agent.rooms.get(video).map()
        except SpatioRouteError as error:
            print(f"{video.stem}: {error}")
            continue
        seconds, asked = time.perf_counter() - started, list(questions(truth))
        answers = agent.batch({"scene": video, "question": text} for text, _ in asked)
        verdicts = Counter(a.reason or a.answer == side for a, (_, side) in zip(answers, asked, strict=True))
        missing = [truth.names[n] for n in landmarks(truth) if not room.matching(truth.names[n])]
        print(
            f"{video.stem}: {seconds:.0f} s, scale {scale(room, truth):.2f}, {dict(verdicts)}; not found: {missing}",
            *room.notes,
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
