"""How likely an answer is to be right. Two logistic models give the parts, and training/ has their scripts."""

from pathlib import Path

import numpy as np

from spatioroute.fitted import load_weights, sigmoid
from spatioroute.geometry import Floats
from spatioroute.mapping.names import canonical
from spatioroute.mapping.objects import Object
from spatioroute.mapping.priors import priors_of
from spatioroute.reasoning.grounding.colors import WEIGHTS
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.results import Quantity, Result, Truth

MAP_WEIGHTS = Path(__file__).with_name("confidence.safetensors")
# The questions that SQA3D can score, in groups that share their calibration. It words other answers too freely.
CALIBRATED = (
    ("direction",),
    ("count",),
    ("parity", "odd", "even", "divisible"),
    ("which",),
    ("is",),
    ("exists",),
    ("name",),
    ("color",),
    ("shape",),
    ("clear",),
)
_SIZES = ("height", "width", "length", "depth", "size", "area", "longest_side", "elevation", "bed_size")
CALIBRATED_ON_SCANS = ("exists", "is", "count", "direction", "distance", "height")


def _logit(probability: float) -> float:
    probability = float(np.clip(probability, 0.02, 0.98))
    return float(np.log(probability / (1 - probability)))


def describe_wording_doubt(grounder: Grounder, result: Result) -> Floats | None:
    """Return the features that foretell whether a person would give this answer, or None if that is not calibrated."""
    group = next((index for index, ops in enumerate(CALIBRATED) if result.question.op in ops), None)
    if group is None:
        return None
    object_map, used = grounder.map, grounder.viewpoint.used
    odds, own = _logit(result.agreement), np.eye(len(CALIBRATED))[group]
    shared = [
        odds,
        1 - used.find_likeliest(grounder.viewpoint.weights)[1] if used else 0,
        1 - used.probability if used else 0,
        np.log(grounder.probability + 0.05),
        bool(grounder.skipped),
        1 - float(object_map.chances[object_map.things].mean()) if object_map.things else 0,
        isinstance(result, Truth) and not result.holds,
    ]
    return np.concatenate([shared, own, own * odds])


def describe_map_doubt(grounder: Grounder, result: Result) -> Floats | None:
    """Return the features that foretell whether a scan's map is right about this, or None if no detector made it."""
    if (survey := grounder.map.survey) is None:
        return None
    op, used = result.question.op, [grounder.map.objects[index] for index in result.objects]
    counts = op == "count" or any(part.question.op == "count" for part in getattr(result, "parts", ()))
    is_length = isinstance(result, Quantity) and not counts
    is_size, swept = op in _SIZES, any(found.swept for found in grounder.map.objects)
    return np.array([
        1,
        _logit(result.agreement),
        np.log(grounder.presence * survey.placed + 0.02),  # The thing that is meant may be in the part that was lost.
        np.log(grounder.completeness + 0.02),
        counts,
        survey.clarity - 0.6,
        counts * (survey.clarity - 0.6),
        is_length * min((_rate_size(found, grounder.map.floor) for found in used), default=0),
        is_size,
        is_length and not is_size,
        isinstance(result, Truth) and result.holds,
        swept,
        swept and is_length,
    ], float)  # fmt: skip


def _rate_size(found: Object, floor: float) -> float:
    """Return the log of how usual an object's size is. An odd one has taken in its neighbours, or lacks a part."""
    return float(np.log(min(priors_of(canonical(found.name)).likeness(found.sides, found.min[2] - floor)[0], 1) + 0.05))


def rate_wording(features: Floats) -> float:
    return float(sigmoid(features @ load_weights(WEIGHTS)["confidence"]))


def rate_map(features: Floats) -> float:
    return float(sigmoid(features @ load_weights(MAP_WEIGHTS)["weights"]))
