"""Objects' own measures, and the choice of the one with the most or the least."""

from collections.abc import Sequence

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.samples import tally

_NARROW = ("bed", "table", "desk", "rug", "bathtub", "bicycle")  # Their width is the shorter side, unlike a sofa's.
_MOST_RANKED = 24
_BULK_PADDING = 0.08  # Metres added to each side, so that a door is not small for being thin.


def measure_scale(object_map: ObjectMap, indices: Sequence[int], scale: str) -> Floats:
    """Return each object's measure: in metres, square metres for "area", and 0 to 1 for "brightness"."""
    if scale == "elevation":
        return np.asarray(object_map.boxes[indices].bottoms - object_map.floor).clip(0)
    if scale == "brightness":
        colors = [object_map.objects[index].rgb for index in indices]
        if None in colors:
            raise Unmeasurable("not_spatial", "no_colors")
        return np.asarray(np.mean(np.reshape(np.array(colors), (-1, 3)), axis=1) / 255)
    sides = np.reshape([object_map.objects[index].sides for index in indices], (-1, 3))
    short, long = sides[:, :2].min(axis=1), sides[:, :2].max(axis=1)
    narrow = [object_map.names[index].rpartition(" ")[2] in _NARROW for index in indices]
    measures = {
        "height": sides[:, 2],
        "length": long,
        "depth": short,
        "width": np.where(narrow, short, long),
        "longest_side": sides.max(axis=1),
        "area": short * long,
        "size": np.cbrt((sides + _BULK_PADDING).prod(axis=1)),
    }
    return np.asarray(measures[scale])


def score_rank(values: Floats, members: Floats, rank: int = 1) -> Floats:
    """Return the probability that each object has the `rank`-th highest value among the members.

    Both arrays are (samples or 1, objects). `values` are in units of their blur, and `members` are probabilities.
    """
    values, members = np.broadcast_arrays(np.nan_to_num(values, neginf=-1e6), members)
    scores, standing = np.zeros(values.shape), np.where(members > 0.1, values, -1e7).max(axis=0)
    kept = np.argsort(-standing, kind="stable")[:_MOST_RANKED]
    if 1 <= rank <= len(kept):
        own = values[:, kept].astype(np.float32)
        beaten = sigmoid(own[:, None] - own[..., None]) * members[:, None, kept] * (1 - np.eye(len(kept)))
        scores[:, kept] = tally(beaten, rank - 1)[..., -1]
    return scores


def score_oblong(boxes: Boxes, config: SolverConfig) -> Floats:
    """Return how surely each box is longer than it is wide. A mirror's shape is that of its face."""
    footprints = np.sort(boxes.sizes[:, :2] + 0.01, axis=1)
    faces = np.where(footprints[:, :1] < 0.2, np.sort(boxes.sizes + 0.01, axis=1)[:, 1:], footprints)
    return sigmoid((faces[:, 1] / faces[:, 0] - config.oblong) / 0.08)
