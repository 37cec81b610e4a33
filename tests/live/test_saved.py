"""Saved live scenes of each format. Never regenerate these samples."""

import numpy as np
import pytest

from spatioroute import LiveScene, SpatialAgent
from tests.helpers import ROOT

STORED = ROOT / "tests/stored"
pytestmark = pytest.mark.usefixtures("scripted")


def test_format_1_keeps_what_moved_and_what_has_gone(tmp_path):
    """The sample has the whole history of a room whose sofa was moved, but only its last two frames."""
    LiveScene.load(STORED / "live-1-moved").save(tmp_path)
    for folder in (STORED / "live-1-moved", tmp_path):
        live = LiveScene.load(folder)
        assert live.snapshot().corrections == ("nickname table 1 as my desk",)
        assert live.tracker_state.identities.entries["sofa 1"].found.came_from
        history = SpatialAgent().rooms.get(live).map().history
        assert [found.id for found in history.gone] == ["chair 2"] and {"chair 4", "door 1"} < history.ids


def test_format_2_keeps_its_rig_its_clock_and_its_jump():
    live = LiveScene.load(STORED / "live-2")
    now, state = live.snapshot(), live.tracker_state
    assert (now.name, now.rig.axes, now.rig.channels, now.clock.tied) == ("hall", "opencv", "bgr", True)
    assert now.corrections == ("nickname sofa 1 as seat",) and "sofa 1" in state.identities.entries
    (jump,) = state.jumps.found
    assert np.allclose(np.array(jump.motion)[:3, 3], (0.6, 0, 0), atol=0.1)
