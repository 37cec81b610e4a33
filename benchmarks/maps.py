"""Scores detected object maps against true boxes.

python benchmarks/maps.py ROOMS [DETECTOR], where ROOMS holds scans/<id>/ and objects.json.
"""

import sys
import time
from pathlib import Path

import numpy as np

from spatioroute import SpatialAgent
from spatioroute.mapping.names import canonical
from spatioroute.mapping.supplied import read_maps

TOLERANCE = 0.5  # Metres between the centres of a true box and the detected one that finds it.


def main(rooms, detector=None):
    agent = SpatialAgent(detector=detector, data=rooms)
    labels = agent.models.detector.labels
    found = wanted = 0
    errors = []
    for name, truth in read_maps(Path(rooms, "objects.json")).items():
        started = time.perf_counter()
        mapped = agent.rooms.get(name).map()
        seconds = time.perf_counter() - started
        spare, missed = set(range(len(mapped.objects))), []
        for true, centre in zip(truth.objects, truth.centres, strict=True):
            if labels and canonical(true.name) not in map(canonical, labels.values()):
                continue
            gaps = {i: np.linalg.norm(mapped.centres[i] - centre) for i in spare & set(mapped.named(true.name))}
            wanted += 1
            if gaps and min(gaps.values()) < TOLERANCE:
                spare.remove(match := min(gaps, key=gaps.get))
                errors.append(abs((mapped.high - mapped.low)[match].max() - np.subtract(true.max, true.min).max()))
                found += 1
            else:
                missed.append(true.name)
        false = [(mapped.objects[i].name, mapped.objects[i].confidence) for i in sorted(spare)]
        print(f"{name}: {seconds:.1f} s, missed {missed}, false {false}", flush=True)
    print(f"{agent.models.detector.name} found {found} of {wanted}; the longest side is off by {np.mean(errors):.2f} m")


if __name__ == "__main__":
    main(*sys.argv[1:])
