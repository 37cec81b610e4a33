"""A scene, the frames that are shown of it, and its map."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from filelock import FileLock
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text, write_atomically
from spatioroute.live.scene import LiveScene
from spatioroute.live.snapshot import Snapshot
from spatioroute.mapping.closeups import crop_around
from spatioroute.mapping.corrections import (
    Add,
    Correction,
    choose_reading,
    correct_map,
    format_line,
    parse_line,
    pin_target,
    require_within_limit,
    target_names,
)
from spatioroute.mapping.keyframes.angles import describe_pose
from spatioroute.mapping.keyframes.selection import MAX_FRAMES, Selection, caveat, choose_frames
from spatioroute.mapping.names import canonical
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.reconstruction.cached import may_be_measured
from spatioroute.mapping.requested import Request
from spatioroute.models.roles import Models
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene
from spatioroute.store.sources import MapSource, Scanned, Supplied

log = logging.getLogger(__name__)

SIDE = 768  # The longest side of a frame shown to a model, which bounds its tokens.


@dataclass(frozen=True)
class Keyframes:
    """The frames that a policy shows of a scene, by index."""

    frames: dict[int, Frame] = field(default_factory=dict)
    poses: dict[int, dict[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum(4 * frame.image.width * frame.image.height for frame in self.frames.values())


@dataclass(frozen=True)
class Live:
    scene: LiveScene
    snapshot: Snapshot  # At which the scene was opened.
    held: bool  # The caller has it in memory, and will save it. Otherwise it was opened from its folder.


@dataclass(frozen=True, eq=False)
class OpenScene:
    """One version of a scene. `scene` is None where a supplied map is all there is, or a live scene is empty."""

    name: str
    scene: Scene | None
    source: MapSource | None  # None if it has nothing to map.
    models: Models
    corrections: Path | None = None  # It need not exist yet.
    live: Live | None = None

    @property
    def is_empty(self) -> bool:
        """A live scene that has had no frame yet."""
        return self.live is not None and self.scene is None

    @property
    def can_measure(self) -> bool:
        """Asked only when it matters, since it may read a scan's depth."""
        return may_be_measured(self.source.scene) if isinstance(self.source, Scanned) else self.source is not None

    @property
    def supplied(self) -> bool:
        return isinstance(self.source, Supplied)

    @property
    def needs_reconstruction(self) -> bool:
        return isinstance(self.source, Scanned) and not self.source.scene.mappable

    @property
    def mapped_scene(self) -> Scene | None:
        """The scene whose frames its objects name."""
        return self.source.mapped_scene() if self.source and self.can_measure else self.scene

    def map(self, mentioned: Iterable[str] = (), find: Iterable[str] = (), only: bool = False) -> ObjectMap:
        """Return the map, with its corrections.

        Args:
            mentioned: A question's names. The detector looks for those that it can tell apart.
            find: Names that it looks for in any case.
            only: The answer rests on the mentioned things alone, so that doubtful others may be left out.
        """
        texts = self._read_corrections()
        corrected = [name for text in texts.values() for name in target_names(text)]
        mapped = self._uncorrected(Request.of([*mentioned, *corrected], find, only and not any(texts.values())))
        for source, text in texts.items():
            if text and self.live:  # Its maps last a moment, and would only crowd the cache.
                mapped = correct_map(mapped, text, source)
            elif text:
                mapped = self.models.cache.get(("corrected", mapped, text), partial(correct_map, mapped, text, source))
        return mapped

    def _read_corrections(self) -> dict[str, str]:
        """Return the text of its corrections, by where they are kept."""
        texts = {self.name: "\n".join(self.live.snapshot.corrections)} if self.live else {}
        if self.corrections and self.corrections.is_file():
            texts[str(self.corrections)] = read_text(self.corrections)
        return texts

    def whole_map(self) -> ObjectMap:
        """With all that questions so far have asked for and found. An answer never depends on those."""
        return self.map(find=sorted(self._source.found_on_request()))

    def correct(self, correction: Correction | str, expected: str | None = None) -> str:
        """Check a correction against the map, keep it, and return the line that was written.

        Args:
            correction: The correction, or a line of text that a person or a model wrote.
            expected: The `fingerprint` of its object as the user saw it. If that has changed, nothing is kept.
        """
        readings = parse_line(correction, exact_quotes=True) if isinstance(correction, str) else [correction]
        if self.live and self.live.held:
            snapshot = self.live.scene.snapshot()  # It has the corrections that were made since this was opened.
            require_within_limit(len(snapshot.corrections) + 1, self.name)
            line = replace(self, live=replace(self.live, snapshot=snapshot))._check(readings, expected)
            self.live.scene.correct(line)
            return line
        if self.corrections is None:
            raise SpatioRouteError(f"{self.name} is only in memory, so it has no file of corrections.")
        file = Path(os.path.realpath(self.corrections))  # A link stays a link.
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):  # No other line may come between the check and the write.
            lines = read_text(file).splitlines() if file.exists() else []
            require_within_limit(len(lines) + 1, str(self.corrections))
            line = self._check(readings, expected)
            write_atomically(file, "\n".join([*lines, line, ""]).encode())
        return line

    def _check(self, readings: list[Correction], expected: str | None) -> str:
        """Return the line to keep for a new correction, or refuse it."""
        names = [reading.target.name for reading in readings if not isinstance(reading, Add)]
        # An object that the user was shown is on the map already, and a new search could renumber it.
        mapped = self.map([] if expected else names, sorted(self._source.found_on_request()))
        by_place = self.live is None  # In a live scene, things move and ids stay.
        return format_line(pin_target(mapped, choose_reading(mapped, readings), by_place, expected))

    @property
    def _source(self) -> MapSource:
        if self.source is None or not self.can_measure:
            needed = "frames with depth and poses" if self.live else "a walk through the room, or --objects"
            raise SpatioRouteError(f"{self.name} cannot be mapped. That needs {needed}.")
        return self.source

    def _uncorrected(self, request: Request) -> ObjectMap:
        mapped = self._source.map(request)
        self._source.found_on_request().update(found.name for found in mapped.objects if found.requested)
        return mapped

    def keyframes(self, how: Selection) -> Keyframes:
        if (scene := self.scene) is None:
            return Keyframes(notes=("The scene has a map but no frames, so this answer is the model's guess.",))
        key = ("keyframes", scene.version, *(getattr(how, name) for name in Selection.model_fields))
        return self.models.cache.get(key, lambda: self._choose(scene, how))

    def keyframes_at(self, indices: Iterable[int], how: Selection) -> Keyframes:
        """Return the frames that were chosen for one question. Those who choose the same get the same."""
        scene, chosen = self.scene, tuple(sorted({int(index) for index in indices}))
        assert scene is not None
        own = Selection(frames=MAX_FRAMES, select=lambda *_: chosen, height=how.height, poses=how.poses)
        return self.models.cache.get(
            ("keyframes", scene.version, chosen, how.height, how.poses), lambda: self._choose(scene, own)
        )

    def show(self, frame: int, box: Sequence[float] | None, mapped: bool) -> Keyframes:
        """Return one frame, or the part around a box. A `mapped` one is of the scene whose frames the map names."""
        scene = self.mapped_scene if mapped else self.scene
        images = scene.shown(scene.read([frame], SIDE)) if scene else {}
        return Keyframes({index: Frame.of(crop_around(image, box)) for index, image in images.items()})

    def is_corrected_to(self, name: str) -> bool:
        """Return whether a correction mentions a name. A detector cannot know what the user has named."""
        return any(canonical(name) in text.lower() for text in self._read_corrections().values())

    def _choose(self, scene: Scene, how: Selection) -> Keyframes:
        log.info("Reading %s", scene.name)
        images = choose_frames(scene, how, self.models.embedder, SIDE)
        frames = {index: Frame.of(_at_height(image, how.height)) for index, image in images.items()}
        notes = [caveat(scene, how)]
        poses = {}
        if how.poses and (cameras := scene.cameras):
            poses = {i: describe_pose(cameras.poses[i], cameras.metric) for i in frames if i in cameras.tracked}
        elif how.poses:
            notes.append("The scene has no camera poses, so none were given. `reconstruct` can find them.")
        return Keyframes(frames, poses, tuple(filter(None, notes)))


def _at_height(image: Image.Image, height: int | None) -> Image.Image:
    return image.resize((max(1, round(image.width * height / image.height)), height)) if height else image
