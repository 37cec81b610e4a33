import math
import runpy

import numpy as np
import pytest

from spatioroute.fitted import load_weights
from spatioroute.language import clues
from spatioroute.language.situation import build_situation, read_stance
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.objects import Object
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.placing import model as placing
from spatioroute.reasoning.placing.layout import Layout
from spatioroute.reasoning.samples import wrap
from spatioroute.reasoning.space import space_of
from tests.helpers import ROOM, ROOT, box

STUDY = [
    box("desk", 2, 0, 1.2),
    box("chair", 1.2, 0),
    box("window", 2, 2.5, low=1, high=2),
    box("door", -2.5, 0, high=2),
    box("bed", -1, -2.5, 1.8),
]
AT_DESK = "I am sitting on a chair working at the desk, with a window on my left."


def mapped(objects):
    return ObjectMap([Object(**found) for found in objects], "test")


def place(objects, text):
    return Evaluator(mapped(objects), build_situation(read_stance(text), text)).start().viewpoint.poses.find_likeliest()


@pytest.mark.parametrize("quarter", range(4))
def test_the_asker_is_placed_however_the_room_is_turned(quarter):
    def turned(found):
        corners = [complex(*found[end][:2]) * 1j**quarter for end in ("min", "max")]
        xs, ys = sorted(c.real for c in corners), sorted(c.imag for c in corners)
        return found | {"min": [xs[0], ys[0], found["min"][2]], "max": [xs[1], ys[1], found["max"][2]]}

    (x, y, heading), share = place(map(turned, STUDY), AT_DESK)
    assert abs(complex(x, y) - 1.2 * 1j**quarter) < 0.5 and abs(wrap(heading - 90 * quarter)) < 20 and share > 0.5


def test_with_my_back_to_a_thing_i_stand_just_clear_of_it():
    pose, _ = place(ROOM, "I am facing the TV with my back to the fridge.")
    assert math.dist(pose[:2], (-2.4, 0)) < 0.1 and abs(pose[2]) < 5


def test_the_shipped_model_scores_poses_as_the_one_that_is_trained(monkeypatch, tmp_path):
    import torch

    monkeypatch.syspath_prepend(ROOT / "training")
    training = runpy.run_path(str(ROOT / "training" / "placing.py"))
    symbols, classes = (load_weights(module.WEIGHTS).index for module in (clues, placing))
    for module in (clues, placing):
        monkeypatch.setattr(module, "WEIGHTS", tmp_path / module.WEIGHTS.name)
    monkeypatch.setattr(placing, "_LITERAL", 0)
    torch.manual_seed(0)
    model = training["Placer"](len(symbols), len(classes)).half().float().eval()
    training["save"](model, symbols, classes)
    room, tokens, situation = mapped(STUDY), clues.split_tokens(AT_DESK), build_situation.__wrapped__((), AT_DESK)
    positions, scores = placing.score_poses(room, situation.clues, situation.context)
    row = {"pose": (0, 0, 0), "tokens": tokens, "mentions": clues.find_mentions(tokens), "augmented": False}
    example = training["example"](row, room, symbols, classes, varied=False)
    example["features"] = Layout.of(room.names, room.low, room.high).features(
        positions + space_of(room).extent.centre[:2]
    )
    np.testing.assert_allclose(scores, model(training["collated"]([example]))[0].detach(), atol=1e-3)
