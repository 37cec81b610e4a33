"""SQA3D, ScanQA, VSI-Bench and users' own question files, in one form."""

import hashlib
import json
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.question_file import read_questions
from spatioroute.evals.item import Item
from spatioroute.evals.records import read_rows
from spatioroute.files import read_json
from spatioroute.prompts.types import classify, classify_scanqa


@dataclass(frozen=True)
class Dataset:
    name: str  # sqa3d, scanqa, vsibench, or a file's name.
    split: str
    items: list[Item]
    file: Path | None = None

    @property
    def checksum(self) -> str:
        """Of the content, so that saving the file another way changes nothing."""
        return hashlib.sha256(json.dumps([item.as_dict() for item in self.items]).encode()).hexdigest()


Located = Iterator[tuple[str, Item]]


def load_dataset(name: str, data: Path | None, split: str | None = None) -> Dataset:
    if name.lower() not in BENCHMARKS:
        if not Path(name).is_file():
            raise SpatioRouteError(f"{name!r} is neither a benchmark ({', '.join(BENCHMARKS)}) nor a question file.")
        return Dataset(Path(name).name, "", _unique(read_questions(Path(name), classify)), Path(name))
    if data is None:
        raise SpatioRouteError(f"{name} needs --data: the folder that holds its files.")
    read, default = BENCHMARKS[name.lower()]
    return Dataset(name.lower(), split or default, _unique(read(data, split or default)))


def load_labels(dataset: Dataset, data: Path | None, source: str) -> list[Item]:
    """Labelled questions for hints: another split of the benchmark, or a file."""
    if not (path := Path(source)).is_file():
        if dataset.name not in BENCHMARKS:
            raise SpatioRouteError(f"{source} is not a file of labelled questions.")
        return load_dataset(dataset.name, data, source).items
    if split := re.fullmatch(r"v1_balanced_(?:questions|sqa_annotations)_(\w+)_scannetv2\.json", path.name):
        return _unique(_sqa3d(path.parent, split[1]))
    return _unique(read_questions(path, classify_scanqa if dataset.name == "scanqa" else classify))


def by_scene(items: Iterable[Item]) -> dict[str, list[Item]]:
    scenes = defaultdict(list)
    for item in items:
        scenes[item.scene].append(item)
    return dict(scenes)


def sample(items: list[Item], limit: int | None) -> list[Item]:
    """Whole scenes in a fixed shuffled order, cut at `limit` questions."""
    if limit is None or limit >= len(items):
        return items
    scenes = by_scene(items)
    order = sorted(scenes, key=lambda scene: random.Random(scene).random())
    return [item for scene in order for item in scenes[scene]][:limit]


def _unique(located: Located) -> list[Item]:
    items: dict[str, Item] = {}
    try:
        for where, item in located:
            if items.setdefault(item.key, item) is not item:
                raise SpatioRouteError(f"{where} repeats the id {item.key}.")
    except (KeyError, TypeError) as error:
        raise SpatioRouteError(
            f"The dataset is not in its published form, after {len(items)} rows: {error!r}."
        ) from error
    if not items:
        raise SpatioRouteError("The dataset holds no questions.")
    return list(items.values())


def _first_file(*places: Path) -> Path:
    if found := next((path for path in places if path.is_file()), None):
        return found
    raise SpatioRouteError(f"{places[0]} does not exist. Check --data and --split; docs/evaluation.md has the sources.")


def _sqa3d(data: Path, split: str) -> Located:
    names = (f"v1_balanced_{kind}_{split}_scannetv2.json" for kind in ("questions", "sqa_annotations"))
    asked, labelled = (_first_file(data / "sqa_task/balanced" / n, data / "balanced" / n, data / n) for n in names)
    labels: dict[int, tuple[int, Any]] = {}
    for number, label in enumerate(read_json(labelled)["annotations"], 1):
        if labels.setdefault(label["question_id"], (number, label))[0] != number:
            raise SpatioRouteError(f"{labelled}, item {number}, repeats the id {label['question_id']}.")
    unmatched = set(labels)
    for number, row in enumerate(read_json(asked)["questions"], 1):
        where, (_, label) = f"{asked}, item {number},", labels.get(row["question_id"], (0, {}))
        if label.get("scene_id") != row["scene_id"]:
            raise SpatioRouteError(
                f"{where} id {row['question_id']}, has no annotation for its scene in {labelled.name}."
            )
        unmatched.discard(row["question_id"])
        answers = [answer["answer"] for answer in label["answers"]]
        yield (
            where,
            Item(
                row["question_id"],
                row["scene_id"],
                row["question"],
                row["situation"],
                answers,
                classify(row["question"]),
            ),
        )
    if unmatched:
        raise SpatioRouteError(
            f"{labelled}, item {labels[min(unmatched)][0]}, id {min(unmatched)}, matches no question."
        )


def _scanqa(data: Path, split: str) -> Located:
    name = f"ScanQA_v1.0_{split}.json"
    return read_questions(_first_file(data / name, data / "qa" / name), classify_scanqa, ("object_ids", "object_names"))


def _vsibench(data: Path, split: str) -> Located:
    for where, row in read_rows(_first_file(data / f"{split}.jsonl"), ("id", "scene", "question", "ground_truth")):
        options = [re.sub(r"^[A-Z]\. ", "", option) for option in row.get("options") or ()]
        yield (
            where,
            Item(row["id"], row["scene"], row["question"], "", [str(row["ground_truth"])], row["type"], options),
        )


BENCHMARKS: dict[str, tuple[Callable[[Path, str], Located], str]] = {
    "sqa3d": (_sqa3d, "test"),
    "scanqa": (_scanqa, "val"),
    "vsibench": (_vsibench, "test"),
}
