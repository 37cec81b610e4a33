import json
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

from spatioroute.fitted import load_weights
from spatioroute.mapping.priors import WEIGHTS, Priors, measures
from tests.helpers import DATA, needs_data

ROOT = Path(__file__).parents[2]


def test_the_priors_know_the_usual_sizes_and_heights():
    priors = Priors(["table", "refrigerator", "picture", "no such thing"])
    table, fridge, picture, unknown = priors.usual(50)
    assert table[2] == pytest.approx(0.7, abs=0.1) and fridge[2] > 1.2 and np.isnan(unknown).all()
    assert table[3] < 0.2 and picture[3] > 1
    assert priors.likeness(np.array([0.8, 0.7, 1.75]), 0)[:3].argmax() == 1


@needs_data
def test_no_row_of_the_priors_is_an_annotated_box():
    rooms = json.loads((DATA / "maps/annotated_train.json").read_text()).values()
    beds = [np.subtract(box["max"], box["min"]) for room in rooms for box in room if box["name"] == "bed"]
    sizes, weights = np.array([measures(sides, 0)[:3] for sides in beds]), load_weights(WEIGHTS)
    arrays = [array[weights.index["bed"]] for array in weights.arrays.values() if array.shape[-1] == 4]
    rows = np.concatenate([array.reshape(-1, 4) for array in arrays])
    assert np.abs(rows[:, None, :3] - sizes).max(axis=2).min() > 0.002


def test_the_wheel_has_a_notice_that_names_every_file_of_weights():
    assert "NOTICE" in WheelBuilder(str(ROOT)).metadata.core.license_files
    shipped = [path.relative_to(ROOT / "src").as_posix() for path in (ROOT / "src").rglob("*.safetensors")]
    assert shipped and not [path for path in shipped if path not in (ROOT / "NOTICE").read_text()]
