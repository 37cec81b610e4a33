"""Scores detected maps against true boxes: F1, the error of sizes, and how well confidence is calibrated.

python benchmarks/maps.py SHARED SCAN..., where SHARED holds score_map.py and data/. ScanNet scans need their alignment.
"""

import json
import resource
import runpy
import sys
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from spatioroute import SpatialAgent

FURNITURE = 0.6  # Metres along its longest side.
TOLERANCE = 0.5  # Metres between centres.
BANDS = (0.5, 0.65, 0.8, 0.9)


def centre(box):
    return np.add(box["min"], box["max"]) / 2


def truth_of(data, scan):
    if annotation := next(scan.glob("*_3dod_annotation.json"), None):
        return "ARKitScenes", json.loads(annotation.read_text())
    group, file = (
        ("rendered", "rooms/objects.json") if scan.name.startswith("room") else ("ScanNet", "maps/three_scans.json")
    )
    return group, json.loads((data / file).read_text())[scan.name]


def main(shared, *scans):
    scorer, agent = SimpleNamespace(**runpy.run_path(f"{shared}/score_map.py")), SpatialAgent()
    counts, errors, placed, there = defaultdict(int), [], [], defaultdict(list)
    for scan in map(Path, scans):
        started = time.perf_counter()
        found = [thing.model_dump() for thing in agent.rooms.get(scan).map().objects]
        seconds, (group, truth) = time.perf_counter() - started, truth_of(Path(shared, "data"), scan)
        counts[group] += (own := np.array(scorer.match(found, truth)))
        print(f"{scan.name}: {seconds:.1f} s; matched, found and true {own}", flush=True)
        for true in truth if group == "rendered" else ():
            gaps = [
                np.linalg.norm(centre(thing) - centre(true))
                for thing in found
                if scorer.kind(thing["name"]) == scorer.kind(true["name"])
            ]
            placed.append(min(gaps, default=np.inf) < TOLERANCE)
        for thing in found if group == "ScanNet" else ():
            alike = [true for true in truth if scorer.kind(true["name"]) == scorer.kind(thing["name"])]
            overlap, true = max(
                ((scorer.iou(thing, true), true) for true in alike), key=lambda p: p[0], default=(0, None)
            )
            there[np.searchsorted(BANDS, thing["confidence"])].append(overlap > 0)
            if overlap >= 0.25 and not thing["partial"]:
                mine, real = (np.subtract(box["max"], box["min"]) for box in (thing, true))
                if real.max() > FURNITURE:
                    errors.append(np.abs([mine[2] / real[2] - 1, mine[:2].max() / real[:2].max() - 1]))
    for group, total in counts.items():
        print(f"{group}: F1 {scorer.f1(*total):.3f}, matched, found and true {total}")
    if placed:
        print(f"rendered: {sum(placed)} of {len(placed)} have one of their kind within {TOLERANCE} m")
    if errors:
        print(f"Median error in height and length, of {len(errors)} seen whole: {np.median(errors, axis=0).round(3)}")
    for band, hits in sorted(there.items()):
        print(f"Confidence from {(0, *BANDS)[band]}: {np.mean(hits):.2f} of {len(hits)} touch a true box of their kind")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
