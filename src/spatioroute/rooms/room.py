"""A scene, the frames that are shown of it, and its map."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import read_text
from spatioroute.mapping.closeups import closeups
from spatioroute.mapping.corrections import append, corrected, names_in
from spatioroute.mapping.detected import detected_map
from spatioroute.mapping.keyframes.angles import describe_pose
from spatioroute.mapping.keyframes.selection import Selection, caveat, choose_frames
from spatioroute.mapping.names import STRUCTURE, VOCABULARY, Match, canonical, match
from spatioroute.mapping.objects import Object, ObjectMap
from spatioroute.mapping.reconstruction.cached import may_be_measured, measurable
from spatioroute.mapping.supplied import SuppliedMaps
from spatioroute.models.roles import Models
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene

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


@dataclass(frozen=True, eq=False)
class Room:
    """One version of a scene. `scene` is None where a supplied map is all there is."""

    name: str
    scene: Scene | None
    supplied: SuppliedMaps | None
    models: Models
    corrections: Path | None = None  # It need not exist yet.

    @property
    def can_measure(self) -> bool:
        return self.supplied is not None or (self.scene is not None and may_be_measured(self.scene))

    @property
    def needs_reconstruction(self) -> bool:
        return self.supplied is None and self.scene is not None and not self.scene.mappable

    def map(self, mentioned: Iterable[str] = (), find: Iterable[str] = ()) -> ObjectMap:
        """A detector also looks for all that is in `find`, and for the `mentioned` words that it can tell apart."""
        text = read_text(self.corrections) if self.corrections and self.corrections.is_file() else ""
        mapped = self._uncorrected([*mentioned, *names_in(text)], find)
        if not text:
            return mapped
        return self.models.cache.get(
            ("corrected", mapped, text), lambda: corrected(mapped, text, str(self.corrections))
        )

    def correct(self, line: str) -> str:
        """Adds a line to its corrections, and gives it as it was written."""
        if self.corrections is None:
            raise SpatioRouteError(f"{self.name} has no file of corrections. Name one with `corrections`.")
        return append(self.corrections, self.map(names_in(line)), line)

    def _uncorrected(self, mentioned: Iterable[str], find: Iterable[str]) -> ObjectMap:
        if self.supplied:
            return self.supplied.of(self.name)
        if self.scene is None or not self.can_measure:
            raise SpatioRouteError(f"{self.name} cannot be mapped. That needs a walk through the room, or --objects.")
        wanted = [*find, *(word for word in map(canonical, mentioned) if _is_plain(word))]
        return detected_map(measurable(self.scene, self.models.cache), self.models.detector, self.models.cache, wanted)

    def keyframes(self, how: Selection) -> Keyframes:
        if (scene := self.scene) is None:
            return Keyframes(notes=("The scene has a map but no frames, so this answer is the model's guess.",))
        key = ("keyframes", scene.version, *(getattr(how, name) for name in Selection.model_fields))
        return self.models.cache.get(key, lambda: self._choose(scene, how))

    def closeup(self, found: Object) -> Keyframes:
        """Its best view. A second one measured no better."""
        images = closeups(self.scene, found, 1, SIDE) if self.scene else {}
        return Keyframes({index: Frame.of(image) for index, image in images.items()})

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


def _is_plain(name: str) -> bool:
    """A detector that is asked for an "wooden chair" finds every chair, and one asked for a "seat" adds nothing."""
    related = any(match(name, sought) >= Match.WIDER for sought in VOCABULARY)
    return len(name.split()) <= 2 and name not in STRUCTURE and not related


def _at_height(image: Image.Image, height: int | None) -> Image.Image:
    return image.resize((max(1, round(image.width * height / image.height)), height)) if height else image
