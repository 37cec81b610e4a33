"""A split of a benchmark, or a user's question file, read into memory."""

import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.beacon3d import Beacon3D
from spatioroute.evals.benchmarks.benchmark import Benchmark, Located, OwnQuestions
from spatioroute.evals.benchmarks.openeqa import OpenEQA
from spatioroute.evals.benchmarks.scanqa import ScanQA
from spatioroute.evals.benchmarks.sqa3d import SQA3D
from spatioroute.evals.benchmarks.vsibench import VSIBench
from spatioroute.evals.item import Item

BENCHMARKS = {benchmark.name: benchmark for benchmark in (SQA3D(), ScanQA(), VSIBench(), OpenEQA(), Beacon3D())}


@dataclass(frozen=True)
class Dataset:
    name: str  # A benchmark's or a file's.
    split: str
    items: list[Item]
    file: Path | None = None

    @property
    def benchmark(self) -> Benchmark:
        return benchmark_named(self.name)

    @property
    def checksum(self) -> str:
        """Of the content, so that saving the file another way changes nothing."""
        return hashlib.sha256(json.dumps([item.as_dict() for item in self.items]).encode()).hexdigest()


def benchmark_named(name: str) -> Benchmark:
    """Any other name is a question file's."""
    return BENCHMARKS.get(name, OwnQuestions())


def load_dataset(name: str, data: Path | None, split: str | None = None) -> Dataset:
    if (benchmark := BENCHMARKS.get(name.lower())) is None:
        if not (path := Path(name)).is_file():
            raise SpatioRouteError(f"{name!r} is neither a benchmark ({', '.join(BENCHMARKS)}) nor a question file.")
        return Dataset(path.name, "", _unique(OwnQuestions().read_file(path)), path)
    if data is None:
        raise SpatioRouteError(f"{name} needs --data: the folder that holds its files.")
    split = split or benchmark.default_split
    return Dataset(benchmark.name, split, _unique(benchmark.read(data, split)))


def load_labels(dataset: Dataset, data: Path | None, source: str) -> list[Item]:
    """Labelled questions for hints: a file, or another split of the benchmark."""
    benchmark, path = dataset.benchmark, Path(source)
    return _unique(benchmark.read_file(path) if path.is_file() else benchmark.read(data or Path(), source))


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
