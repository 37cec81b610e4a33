"""The report as one self-contained HTML page."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from spatioroute.errors import SpatioRouteError
from spatioroute.evals.report.comparison import Comparison
from spatioroute.evals.report.tables import headline, report_tables, title
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.library import find
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

_THUMBNAIL = 240
_MOST_THUMBNAILS = 6000


def render_page(comparisons: Sequence[Comparison], summaries: Sequence[dict[str, Any]]) -> str:
    pictures = _Pictures()
    sections = [
        {
            "title": title(s),
            "headline": headline(s),
            "summary": s,
            "tables": list(report_tables(s)),
            "data": _questions(c, pictures),
        }
        for c, s in zip(comparisons, summaries, strict=True)
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("page.html").render(sections=sections, pictures=pictures.load())


def _questions(comparison: Comparison, pictures: "_Pictures") -> dict[str, Any]:
    items, entries = comparison.items, comparison.entries
    credits = [comparison.credits(entry, items).tolist() for entry in entries]
    lines: dict[str, int] = {}  # Prompts repeat most of their lines, so each is stored once.
    rows = []
    for number, item in enumerate(items):
        answers = []
        for entry, earned in zip(entries, credits, strict=True):
            said = entry.predictions.get(item.key)
            if said is None:
                answers.append({"error": entry.failures.get(item.key, "Not run yet."), "credit": 0})
                continue
            shown = {
                key: said[key]
                for key in ("answer", "text", "source", "evidence", "reasoning", "notes")
                if said.get(key)
            }
            prompt = [lines.setdefault(line, len(lines)) for line in said.get("prompt", "").splitlines()]
            frames = said.get("frames", [])
            album = pictures.want(entry.record["scenes_folder"], item.scene, frames)
            answers.append(shown | {"credit": earned[number], "prompt": prompt, "frames": frames, "album": album})
        rows.append(item.as_dict() | {"runs": answers})
    return {"runs": [entry.label for entry in entries], "lines": list(lines), "questions": rows}


class _Pictures:
    """Thumbnails of the frames that were shown, read from where the scenes were during the run."""

    def __init__(self) -> None:
        self._albums: dict[tuple[str | None, str], int] = {}
        self._wanted: dict[int, set[int]] = defaultdict(set)

    def want(self, folder: str | None, scene: str, frames: list[int]) -> int:
        album = self._albums.setdefault((folder, scene), len(self._albums))
        self._wanted[album].update(frames)
        return album

    def load(self) -> dict[int, dict[int, str]]:
        loaded: dict[int, dict[int, str]] = {}
        room, lacking = _MOST_THUMBNAILS, 0
        for (folder, scene), album in self._albums.items():
            if not (wanted := sorted(self._wanted[album])):
                continue
            log.info("Reading the frames of scene %d of %d", album + 1, len(self._albums))
            try:
                images = (
                    Scene(find(scene, Path(folder) if folder else None)).read(wanted, _THUMBNAIL)
                    if len(wanted) <= room
                    else {}
                )
            except (SpatioRouteError, IndexError):
                images = {}
            loaded[album] = {index: Frame.of(image).jpeg for index, image in images.items()}
            room, lacking = room - len(images), lacking + (not images)
        if lacking:
            log.warning(
                "The page lacks the frames of %d scenes: they have moved, or are past its %d.",
                lacking,
                _MOST_THUMBNAILS,
            )
        return loaded
