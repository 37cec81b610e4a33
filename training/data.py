"""The data that the scripts here fit on, and the third of SQA3D's val scenes that they never see."""

import json
from pathlib import Path

from spatioroute.evals.benchmarks.datasets import load_dataset


def val_questions(sqa3d):
    """Those to tune on, and those set aside: every third scene, in the order of their ids."""
    items = load_dataset("sqa3d", Path(sqa3d), "val").items
    aside = set(sorted({item.scene for item in items})[2::3])
    return [item for item in items if item.scene not in aside], [item for item in items if item.scene in aside]


def train_situations(maps):
    return [json.loads(line) for line in Path(maps, "situations_train.jsonl").read_text().splitlines()]


def set_aside_scenes(sqa3d):
    return {item.scene for item in val_questions(sqa3d)[1]}
