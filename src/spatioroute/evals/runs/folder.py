"""One policy's run folder. Predictions are only ever appended, so a crash loses none."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.item import Item
from spatioroute.evals.records import identifier
from spatioroute.files import json_bytes, read_json
from spatioroute.outputs import RECORDS, Outputs

FORMAT = 1
_NOT_SETTINGS = ("format", "versions", "scenes_folder", "scene_files")  # These may change between attempts at one run.


class Run:
    def __init__(self, folder: Path, outputs: Outputs | None = None) -> None:
        self.folder, self._outputs = folder, outputs or Outputs()
        self._rewritten = [folder / name for name in ("questions.jsonl", "run.json", "failures.jsonl", "metrics.json")]
        self._failed = b""
        self._predictions, self._judgements = folder / "predictions.jsonl", folder / "judgements.jsonl"

    @property
    def record(self) -> dict[str, Any]:
        record = read_json(self.folder / "run.json")
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise SpatioRouteError(f"{self.folder / 'run.json'} is not of format {FORMAT}. Upgrade spatioroute-agent.")
        return {"method": "not recorded"} | record  # A run from 0.2.0 or earlier can be reported, but not resumed.

    def items(self) -> list[Item]:
        return [Item(**row) for row in _read_lines(self.folder / "questions.jsonl")]

    def predictions(self) -> dict[str, dict[str, Any]]:
        """Return the answers by id. Each has the `mark` that the latest judge gave it, if any."""
        rows = {identifier(row["question_id"]): row for row in _read_lines(self._predictions)}
        marks = list(_read_lines(self._judgements))
        for row in marks:
            if row["judge"] == marks[-1]["judge"] and "mark" in row and (key := identifier(row["question_id"])) in rows:
                rows[key]["mark"] = row["mark"]
        return rows

    def judge(self) -> dict[str, Any] | None:
        """Return the description of the judge that marked the run last, if any has."""
        return next((row["judge"] for row in reversed([*_read_lines(self._judgements)])), None)

    def record_marks(self, judge: dict[str, Any], rows: Iterable[dict[str, Any]]) -> None:
        _append(self._judgements, _lines(row | {"judge": judge} for row in rows))

    def failures(self) -> dict[str, str]:
        return {identifier(row["question_id"]): row["error"] for row in _read_lines(self.folder / "failures.jsonl")}

    def check(self, record: Mapping[str, Any], items: Iterable[Item]) -> None:
        """Refuses to mix these settings or scenes with those that the folder was started with, or to harm a file."""
        if (self.folder / "run.json").exists():
            started, done = self.record, self.predictions()
            changes = list(_differences(started, json.loads(json.dumps(record))))
            if changes and done:  # With no answers, there is nothing to mix.
                raise SpatioRouteError(
                    f"{self.folder} holds a run with other settings: {'; '.join(changes)}. "
                    "Use another --out or another name for the policy, or delete that folder."
                )
            before, now = started.get("scene_files", {}), record["scene_files"]
            answered = {item.scene for item in items if item.key in done}
            if replaced := sorted(name for name in answered & before.keys() if before[name] != now.get(name)):
                raise SpatioRouteError(
                    f"The files of {', '.join(replaced[:5])} have changed since {self.folder} answered questions on "
                    "them. Use another --out."
                )
            if not (self.folder / RECORDS).exists():  # It was copied without its hidden files.
                self._outputs.adopt(*self._rewritten)
        elif self._predictions.exists():
            raise SpatioRouteError(f"{self.folder} holds predictions but no run.json. Use another --out.")
        self._outputs.check(*self._rewritten)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise SpatioRouteError(f"Another process is writing to {self.folder}.") from error
        with held:
            yield

    def begin(self, record: Mapping[str, Any], items: Iterable[Item]) -> None:
        """Starts or resumes. Earlier failures are forgotten, since they are about to be retried."""
        questions, settings, *stale = self._rewritten
        record = {
            "format": FORMAT,
            **record,
            **(self.record if settings.exists() and self.predictions() else {}),
            "scene_files": record["scene_files"],
        }
        self._outputs.write({questions: _lines(item.as_dict() for item in items), settings: json_bytes(record)})
        for path in stale:
            path.unlink(missing_ok=True)
        if not self.predictions():  # Marks are of answers, and there are none.
            self._judgements.unlink(missing_ok=True)
        for path in (self._predictions, *filter(Path.exists, [self._judgements])):
            with path.open("a+b") as file:
                file.seek(0)
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))  # Drops a torn last line.

    def append(self, predictions: list[dict[str, Any]], failures: list[dict[str, Any]]) -> None:
        _append(self._predictions, _lines(predictions))
        if failures:
            self._failed += _lines(failures)
            self._outputs.write({self.folder / "failures.jsonl": self._failed})

    def finish(self, metrics: Mapping[str, Any]) -> None:
        self._outputs.write({self.folder / "metrics.json": json_bytes(metrics)})


def find_runs(paths: Iterable[Path]) -> list[Run]:
    """Each path is one policy's folder, or the folder that `eval` filled with them."""
    runs: dict[Path, Run] = {}
    for path in paths:
        if not (found := sorted([*path.glob("run.json"), *path.glob("*/run.json")])):
            raise SpatioRouteError(f"{path} holds no run: there is no run.json in it or one folder down.")
        runs |= {file.resolve(): Run(file.parent) for file in found}
    return list(runs.values())


def _append(path: Path, lines: bytes) -> None:
    with path.open("ab") as file:
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())


def _lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Whole lines only: the last may be torn, or still being written."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.endswith(b"\n") and line.strip():
                    yield json.loads(line)
            except ValueError as error:
                raise SpatioRouteError(
                    f"{path}, line {number}, is damaged. Delete that line, and run again."
                ) from error


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    # Only what the run recorded is compared, so that a setting added later does not lock it. In the method,
    # and in a table of hooks, hints or wording, a new key is a change.
    for key in {**old, **new} if prefix == "method." or prefix.count(".") > 1 else old:
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict) and before and key not in _NOT_SETTINGS:
            yield from _differences(before, now, f"{prefix}{key}.")
        elif before != now and key not in _NOT_SETTINGS:
            yield f"{prefix}{key} was {repr(before)[:70]}, is now {repr(now)[:70]}"
