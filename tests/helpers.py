"""Fakes and small inputs that several tests use."""

import json
import tempfile
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from pydantic import Field

from spatioroute import SpatialAgent
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.request import Completion

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.data

VLM = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
SMALL_VLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
COLORS = {"red": (220, 20, 20), "green": (20, 220, 20), "blue": (20, 20, 220)}


def solid(color, size=(64, 48)):
    return Image.new("RGB", size, COLORS.get(color, color))


def text_of(request):
    return "".join(part for turn in request.turns for part in turn.parts if isinstance(part, str))


def see_color(request):
    """The strongest channel of the last frame."""
    return list(COLORS)[np.argmax(request.frames[-1].image.getpixel((0, 0)))] if request.frames else "nothing"


class FakeModel(LocalChatModel):
    """Stands in for the engine alone, so that the graph, the chat model and the worker are all real."""

    model: str = "fake"
    say: Callable = see_color
    batches: list = Field(default_factory=list)

    def _complete(self, requests):
        self.batches.append(requests)
        said = [self.say(request) for request in requests]
        return [Completion(text, "", (1,), 1, "stop") if isinstance(text, str) else text for text in said]

    @property
    def prompts(self):
        return [text_of(request) for batch in self.batches for request in batch]


def box(name, x, y, size=0.6, low=0.0, high=0.8):
    return {"name": name, "min": [x - size / 2, y - size / 2, low], "max": [x + size / 2, y + size / 2, high]}


# A table in the middle; the TV to the east, the sofa north, the door south and the refrigerator west.
ROOM = [
    box("table", 0, 0, 1),
    box("tv", 3, 0, low=1, high=1.6),
    box("sofa", 0, 3, 1.6),
    box("door", 0, -3, high=2),
    box("refrigerator", -3, 0, high=1.8),
    box("chair", 0, 0.9),
    box("chair", 0, -0.9),
    box("chair", 2.5, 2.5),
    box("pillow", 0.3, 3, 0.3, 0.5, 0.8),
]


def ask(question, situation="", pose=None, objects=ROOM, history=(), options=(), **settings):
    """Of a scene that is only a map."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "map.json")).write_text(json.dumps(objects))
        asked = {"question": question, "situation": situation, "pose": pose, "history": history, "options": options}
        return SpatialAgent(objects=file, **settings).invoke({"scene": "room", **asked})


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_video(path, images, times=None, codec="libx264", pixels="yuv420p", prepare=None, **container_options):
    """`times` are in milliseconds."""
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate=25, options={"g": "10", "crf": "10"})
        stream.width, stream.height, stream.pix_fmt = *images[0].size, pixels
        stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = times[number] if times else 40 * number, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_sqa3d(folder, rows, split="test"):
    """Rows are (id, scene, question, answer)."""
    folder = folder / "sqa_task" / "balanced"
    folder.mkdir(parents=True, exist_ok=True)
    questions = [{"question_id": i, "scene_id": s, "question": q, "situation": "I am here."} for i, s, q, _ in rows]
    labels = [{"question_id": i, "scene_id": s, "answers": [{"answer": a}]} for i, s, _, a in rows]
    (folder / f"v1_balanced_questions_{split}_scannetv2.json").write_text(json.dumps({"questions": questions}))
    (folder / f"v1_balanced_sqa_annotations_{split}_scannetv2.json").write_text(json.dumps({"annotations": labels}))
    return folder
