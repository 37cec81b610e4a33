import math
import runpy

import numpy as np
import pytest
import torch

from spatioroute.fitted import load_weights
from spatioroute.language import situation
from spatioroute.language.clauses import account_of
from spatioroute.language.parsing.tokens import tokens_of
from spatioroute.mapping.objects import Object, ObjectMap
from spatioroute.reasoning import placing
from spatioroute.reasoning.layout import Layout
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


@pytest.mark.parametrize("quarter", range(4))
def test_the_asker_is_placed_however_the_room_is_turned(quarter):
    def turned(found):
        corners = [complex(*found[end][:2]) * 1j**quarter for end in ("min", "max")]
        xs, ys = sorted(c.real for c in corners), sorted(c.imag for c in corners)
        return found | {"min": [xs[0], ys[0], found["min"][2]], "max": [xs[1], ys[1], found["max"][2]]}

    (x, y, heading), share = placing.place(mapped(map(turned, STUDY)), situation.read_situation(AT_DESK)).likeliest()
    assert (
        abs(complex(x, y) - 1.2 * 1j**quarter) < 0.5 and abs(placing.wrap(heading - 90 * quarter)) < 20 and share > 0.5
    )


def test_with_my_back_to_a_thing_i_stand_just_clear_of_it():
    stance = situation.read_situation("I am facing the TV with my back to the fridge.")
    pose, _ = placing.place(mapped(ROOM), stance).likeliest()
    assert math.dist(pose[:2], (-2.4, 0)) < 0.1 and abs(pose[2]) < 5


def test_the_shipped_model_scores_poses_as_the_one_that_is_trained(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "training")
    training = runpy.run_path(str(ROOT / "training" / "placing.py"))
    symbols, classes = (load_weights(module.WEIGHTS).index for module in (situation, placing))
    for module in (situation, placing):
        monkeypatch.setattr(module, "WEIGHTS", tmp_path / module.WEIGHTS.name)
    monkeypatch.setattr(placing, "_LITERAL", 0)
    torch.manual_seed(0)
    model = training["Placer"](len(symbols), len(classes)).half().float().eval()
    training["save"](model, symbols, classes)
    room, account = mapped(STUDY), account_of(tokens_of(AT_DESK))
    positions, scores = placing.score_poses(room, situation.read_situation.__wrapped__(AT_DESK))
    row = {"pose": (0, 0, 0), "account": account, "mentions": situation.mentions_in(account), "augmented": False}
    example = training["example"](row, room, symbols, classes, varied=False)
    example["features"] = Layout.of(room.names, room.low, room.high).features(positions)
    np.testing.assert_allclose(scores, model(training["collated"]([example]))[0].detach(), atol=1e-3)
