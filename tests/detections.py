"""A detector that replays what OWL-ViT found in the demo's frames, so that tests of mapping load no model.

`python -m tests.detections` records the detections again, with the real detector.
"""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from spatioroute import Scene, SpatialAgent
from spatioroute.mapping.names import SOUGHT
from spatioroute.models.vision.detector import Detections
from spatioroute.scenes.library import DEMO

RECORDING = Path(__file__).with_suffix(".npz")
BOXES = 64  # The best of each frame are kept.
SAME_PICTURE = 12  # The mean difference in grey levels up to which a picture is taken for a recorded one.


def thumbnail(image):
    return np.asarray(image.convert("L").resize((16, 12), Image.Resampling.BOX), np.int16)


@cache
def recording():
    return dict(np.load(RECORDING))


class ScriptedDetector:
    """It finds nothing in a picture that is not like one of the demo's, and no name beyond the usual ones."""

    name = identity = "scripted"
    labels = None

    def __init__(self, *_):
        self.seen = []  # The content id of each picture that it was asked about.

    def prepare(self, images):
        pass

    def detect(self, content, image, names):
        self.seen.append(content)
        differences = np.abs(recording()["thumbnails"] - thumbnail(image())).mean(axis=(1, 2))
        frame = differences.argmin()
        scores = dict(zip(recording()["names"].tolist(), recording()["scores"][frame].T / 100, strict=True))
        wanted = np.column_stack([scores.get(name, np.zeros(BOXES)) for name in names])
        return Detections(recording()["boxes"][frame].astype(np.float32), wanted * (differences[frame] < SAME_PICTURE))


def record():
    detector, scene = SpatialAgent().models.detector, Scene(DEMO)
    images = list(scene.read(range(len(scene))).values())
    found = [detector(image, SOUGHT) for image in images]
    best = [np.argsort(-own.scores.max(axis=1))[:BOXES] for own in found]
    np.savez_compressed(
        RECORDING,
        names=SOUGHT,
        thumbnails=[thumbnail(image) for image in images],
        boxes=np.array([own.boxes[kept] for own, kept in zip(found, best, strict=True)], np.float16),
        scores=np.array([own.scores[kept] * 100 for own, kept in zip(found, best, strict=True)]).round().astype("u1"),
    )


if __name__ == "__main__":
    record()
