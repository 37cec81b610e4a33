"""The report as one self-contained HTML page."""

import base64
import contextlib
import io
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.report.comparison import Comparison
from spatioroute.evals.report.tables import findings, headline, report_tables, title
from spatioroute.mapping.objects import Object
from spatioroute.pages import drawn, shared
from spatioroute.scenes.library import find
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

_MOST_FRAMES = 6000
_PIXELS = 16_000  # A frame's side is this over the root of their number, which holds them all to about 30 MB,
_SIDES = 240, 768  # within these bounds.
_SHOWN = ("answer", "source", "reason", "confidence", "evidence", "reasoning", "notes", "pose", "route", "frames")


def render_page(comparisons: Sequence[Comparison], summaries: Sequence[dict[str, Any]]) -> str:
    pictures = _Pictures()
    sections = [
        {
            "title": title(summary),
            "headline": headline(summary),
            "findings": list(findings(summary)),
            "summary": summary,
            "tables": list(report_tables(summary)),
            "data": _Questions(pictures).of(comparison),
        }
        for comparison, summary in zip(comparisons, summaries, strict=True)
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = (files(__package__).joinpath(f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    style, script = shared("style.css") + style, shared("dom.js") + shared("room.js") + script
    return pages.get_template("page.html").render(sections=sections, pictures=pictures, style=style, script=script)


class _Questions:
    """Prompts repeat most of their lines, and answers their objects, so each is stored once."""

    def __init__(self, pictures: "_Pictures") -> None:
        self._pictures = pictures
        self._lines: dict[str, int] = {}
        self._rooms: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._objects: dict[tuple[Any, ...], int] = {}

    def of(self, comparison: Comparison) -> dict[str, Any]:
        items, entries = comparison.items, comparison.entries
        rows: list[dict[str, Any]] = [item.as_dict() | {"runs": []} for item in items]
        for entry in entries:
            for item, row, credit in zip(items, rows, comparison.credits(entry, items).tolist(), strict=True):
                if (said := entry.predictions.get(item.key)) is not None:
                    row["runs"].append(
                        self._answer(said, item.scene, entry.record["scenes_folder"]) | {"credit": credit}
                    )
                elif entry.finished or item.key in entry.failures:
                    row["runs"].append({"error": entry.failures.get(item.key, "There is no answer."), "credit": 0})
                else:
                    row["runs"].append({"pending": True})
        labels = [entry.label for entry in entries]
        return {"runs": labels, "lines": list(self._lines), "rooms": self._rooms, "questions": rows}

    def _answer(self, said: Mapping[str, Any], scene: str, folder: str | None) -> dict[str, Any]:
        shown = {key: said.get(key) for key in _SHOWN}
        shown["text"] = said.get("text") != said.get("answer") and said.get("text")
        shown["sentence"] = said.get("sentence") != said.get("text") and said.get("sentence")
        shown["prompt"] = [
            self._lines.setdefault(line, len(self._lines)) for line in said.get("prompt", "").splitlines()
        ]
        shown["objects"] = [self._number(scene, found) for found in said.get("objects", ())]
        album = {"album": self._pictures.want(folder, scene, said["frames"])} if said.get("frames") else {}
        return {key: value for key, value in shown.items() if value} | album

    def _number(self, scene: str, found: dict[str, Any]) -> int:
        if (key := (scene, found["name"], *found["min"], *found["max"])) not in self._objects:
            self._objects[key] = len(self._rooms[scene])
            self._rooms[scene].append(drawn(Object(**found), found["name"]))
        return self._objects[key]


class _Pictures:
    """The frames that were shown, read from where the scenes were during the run."""

    def __init__(self) -> None:
        self._albums: dict[tuple[str | None, str], int] = {}
        self._wanted: dict[int, set[int]] = defaultdict(set)

    def want(self, folder: str | None, scene: str, frames: list[int]) -> int:
        album = self._albums.setdefault((folder, scene), len(self._albums))
        self._wanted[album].update(frames)
        return album

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each one's id in the page, and its JPEG as base64."""
        room, lacking, total = _MOST_FRAMES, 0, sum(map(len, self._wanted.values()))
        side = min(max(round(_PIXELS / max(total, 1) ** 0.5), _SIDES[0]), _SIDES[1])
        for (folder, name), album in self._albums.items():
            log.info("Reading the frames of scene %d of %d", album + 1, len(self._albums))
            wanted, images = sorted(self._wanted[album]), {}
            with contextlib.suppress(SpatioRouteError, IndexError):
                scene = Scene(find(name, Path(folder) if folder else None))
                images = scene.shown(scene.read(wanted, side)) if len(wanted) <= room else {}
            for index, image in images.items():
                image.save(jpeg := io.BytesIO(), "JPEG", quality=75)
                yield f"frame-{album}-{index}", base64.b64encode(jpeg.getvalue()).decode()
            room, lacking = room - len(images), lacking + (not images)
        if lacking:
            log.warning(
                "The page lacks the frames of %d scenes: they have moved, or are past its %d.", lacking, _MOST_FRAMES
            )
