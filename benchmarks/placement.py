"""How near to the true pose a situation's words place the asker, on SQA3D val.

python benchmarks/placement.py SQA3D_FOLDER MAPS ["tuned on"]. MAPS holds poses_val.json and each kind of val map.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np

from spatioroute.language.situation import build_situation, read_stance
from spatioroute.mapping.supplied import read_maps
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.samples import wrap

sys.path.append(str(Path(__file__).parents[1] / "training"))
from data import val_questions


def measure_errors(item, object_map, true):
    """Return metres and degrees. An asker who cannot be placed is a miss."""
    situation = build_situation(read_stance(item.situation), item.situation)
    try:
        pose = Evaluator(object_map, situation).start().viewpoint.poses.find_likeliest()[0]
    except Unmeasurable:
        return math.inf, math.inf
    return math.dist(pose[:2], true[:2]), abs(wrap(pose[2] - true[2]))


def main(sqa3d, maps, *only):
    tuned, aside = val_questions(sqa3d)
    truth = json.loads(Path(maps, "poses_val.json").read_text())
    print("| Maps | Scenes | 0.5 m | 1 m | 15 degrees | 30 degrees |\n|---|---|--:|--:|--:|--:|")
    for kind in ("annotated", "mask3d"):
        rooms = read_maps(Path(maps, f"{kind}_val.json"))
        found = {
            i.key: measure_errors(i, rooms[i.scene], truth[i.key]) for i in sorted(tuned + aside, key=lambda i: i.scene)
        }
        for name, items in {"tuned on": tuned, "set aside": aside, "all": tuned + aside}.items():
            if not only or name in only:
                metres, degrees = np.array([found[item.key] for item in items]).T
                shares = (metres <= 0.5, metres <= 1, degrees <= 15, degrees <= 30)
                print(f"| {kind} | {name} | {' | '.join(f'{100 * share.mean():.1f}' for share in shares)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
