"""Accuracy, and how well confidence foretells it, in a `geometry` run on SQA3D val.

python benchmarks/calibration.py SQA3D_FOLDER RUN, where RUN holds predictions.jsonl.
"""

import json
import sys
from pathlib import Path

import numpy as np

from spatioroute.evals.scoring.matching import exact

sys.path.append(str(Path(__file__).parents[1] / "training"))
from data import val_questions


def main(sqa3d, run):
    lines = Path(run, "predictions.jsonl").read_text().splitlines()
    said = {str(row["question_id"]): row for row in map(json.loads, lines)}
    tuned, aside = val_questions(sqa3d)
    print("| Scenes | Right | Measured | Right, of those | Most confident quarter | Confidence, and right, by fifth |")
    print("|---|--:|--:|--:|--:|---|")
    for name, items in {"tuned on": tuned, "set aside": aside, "all": tuned + aside}.items():
        rows = [said[item.key] for item in items]
        right = 100.0 * np.array([exact(row["answer"], item.answers) for row, item in zip(rows, items, strict=True)])
        confidence = 100 * np.array([row["confidence"] or 0 for row in rows])
        measured = np.array([row["source"] == "geometry" and not row["reason"] for row in rows])
        order = np.argsort(-confidence, kind="stable")
        fifths = np.array_split(order[: np.count_nonzero(confidence)], 5)
        shares = (right.mean(), 100 * measured.mean(), right[measured].mean(), right[order[: len(rows) // 4]].mean())
        by_fifth = ", ".join(f"{confidence[part].mean():.0f}: {right[part].mean():.0f}" for part in fifths)
        print(f"| {name} | {' | '.join(f'{share:.1f}' for share in shares)} | {by_fifth} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
