"""Finds the frames that show a thing, by any text and with no map."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from spatioroute.errors import SetupError
from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.closeups import crop_detection
from spatioroute.mapping.names import Match, canonical, match
from spatioroute.mapping.priors import list_checked_names
from spatioroute.models.roles import Models
from spatioroute.models.vision.matcher import Matcher
from spatioroute.progress import Progress
from spatioroute.scenes.cameras import distinct_views
from spatioroute.scenes.frames import content_id
from spatioroute.scenes.scene import Scene

DETECTED_SIDE = 1024  # Pixels. Detectors shrink a frame to less.
_EVEN_FRAMES = 48  # These many are searched, of a scene that has no poses.
_READ_TOGETHER = 16
_BIAS = 1.8  # Log odds that are added to the log of the detector's score.


@dataclass(frozen=True)
class Sighting:
    frame: int
    box: tuple[float, ...]  # Left, top, right and bottom, as fractions of the upright picture.
    score: float  # From 0 to 1. It ranks sightings, and is not a calibrated probability.


def list_searched_frames(scene: Scene) -> list[int]:
    """Return the frames that the mapper uses, whose detections are then shared, or else some evenly spread ones."""
    cameras = scene.cameras if scene.mappable else None
    return distinct_views(cameras) if cameras else list(scene.frames.spread(_EVEN_FRAMES))


def search_frames(
    scene: Scene,
    frames: Sequence[int],
    text: str,
    models: Models,
    checked: int = 5,
    rivals: Sequence[str] = (),
    trust: float = 0.5,
) -> list[Sighting]:
    """Return the best sightings of a text in some frames, best first.

    The matcher compares the `checked` best detections, each of another frame, with the usual names, and
    with any `rivals`. Its lead over them is weighed by `trust`.
    """
    detector, name = models.detector, canonical(text)
    if detector.labels is not None:
        name = next((label for label in detector.labels.values() if canonical(label) == name), name)
    contents = models.cache.get(("contents", scene.version, tuple(frames)), partial(_detect_in, scene, frames, models))
    found = []
    for frame, content in contents.items():
        detections = detector.detect(content, partial(read_upright, scene, frame), [name])
        if len(detections.boxes) and (score := float(detections.scores.max())) > 0:
            found.append((score, frame, detections.boxes[detections.scores.argmax()].clip(0, 1)))
    found = sorted(found, key=lambda row: -row[0])[: checked or 1]
    leads: Floats = np.zeros(len(found))
    if checked and found and models.matcher:
        with suppress(SetupError):  # The detector's word must do, where the matcher cannot be had.
            crops = [crop_detection(read_upright(scene, frame), box) for _, frame, box in found]
            leads = _measure_leads(models.matcher, crops, name, rivals)
    sightings = [
        Sighting(
            frame,
            tuple(box.astype(float).round(3).tolist()),
            round(float(sigmoid(_BIAS + np.log(score) + trust * lead)), 3),
        )
        for (score, frame, box), lead in zip(found, leads, strict=True)
    ]
    return sorted(sightings, key=lambda sighting: -sighting.score)


def rate_sightings(sightings: Sequence[Sighting]) -> float:
    """Return a score from 0 to 1 that the thing is there at all. A real one is seldom seen in only one frame."""
    scores = np.array([sighting.score for sighting in sightings[:2]]).clip(1e-3, 1 - 1e-3)
    return float(sigmoid(np.log(scores / (1 - scores)).mean())) if len(scores) else 0


def read_upright(scene: Scene, frame: int) -> Image.Image:
    return scene.upright(frame, scene.read([frame], DETECTED_SIDE)[frame])


def _detect_in(scene: Scene, frames: Sequence[int], models: Models) -> dict[int, str]:
    """Run the detector on some frames, and return the id under which it keeps each."""
    contents, progress = dict[int, str](), Progress("Searching frames", len(frames))
    for start in range(0, len(frames), _READ_TOGETHER):
        images = scene.shown(scene.read(frames[start : start + _READ_TOGETHER], DETECTED_SIDE))
        contents |= {frame: content_id(image) for frame, image in images.items()}
        models.detector.prepare({contents[frame]: image for frame, image in images.items()})
        progress.advance(len(images))
    return contents


def _measure_leads(matcher: Matcher, crops: Sequence[Image.Image], name: str, rivals: Sequence[str]) -> Floats:
    """Return the log odds by which a name describes each crop better than any usual name of another kind does."""
    looks, usual = matcher.embed(crops), list_checked_names()
    scores, akin = matcher.score(looks, usual), np.array([match(name, other) >= Match.WIDER for other in usual])
    others = np.hstack([scores[:, ~akin], *([matcher.score(looks, rivals)] if rivals else [])])
    return np.asarray((matcher.score(looks, [name])[:, 0] - others.max(axis=1)).clip(-8, 3))
