"""People's questions about the two real rooms that have frames, answered by `geometry` from its own maps.

python benchmarks/people.py DATA SCENES, where SCENES holds scene0488_00.mp4 and scene0568_00/. It guesses, as `eval`
does, and scores by strict exact match. Beacon3D's questions are about another scan of the second room.
"""

import json
import sys
from pathlib import Path

import numpy as np

from spatioroute import SpatialAgent
from spatioroute.evals.benchmarks.datasets import load_dataset
from spatioroute.evals.scoring.matching import exact


def read_questions(data, scenes):
    """Return (question, references) pairs, by data set."""
    paths = {path.stem: path for path in Path(scenes).glob("scene????_??*") if path.suffix in ("", ".mp4")}
    items = load_dataset("sqa3d", Path(data, "sqa3d"), "val").items
    beacon = json.loads(Path(data, "beacon3d/scannet_qa.json").read_text())
    return {
        "SQA3D val": [
            ({"scene": paths[item.scene], "question": item.question, "situation": item.situation}, item.answers)
            for item in items
            if item.scene in paths
        ],
        "Beacon3D": [
            ({"scene": paths["scene0568_00"], "question": row["question"]}, row["answers"])
            for row in beacon
            if row["scene_id"] == "scene0568_02"
        ],
    }


def main(data, scenes):
    agent = SpatialAgent(guess=True)
    for name, pairs in read_questions(data, scenes).items():
        answers = agent.batch([question for question, _ in pairs])
        right = np.array([exact(answer.answer, pair[1]) for answer, pair in zip(answers, pairs, strict=True)], bool)
        measured = np.array([answer.source == "geometry" and not answer.reason for answer in answers])
        print(f"{name}: {right.sum()} of {len(right)} right; {measured.sum()} measured, {right[measured].sum()} right")


if __name__ == "__main__":
    main(*sys.argv[1:])
