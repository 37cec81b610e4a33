"""Conditions that choose one object among others: the nearest, the tallest, the second from the left."""

from typing import TYPE_CHECKING

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.scales import measure_scale, score_rank
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.grounding.viewpoint import Viewpoint, angle_of
from spatioroute.reasoning.queries import Call, Node, name_of, op_of, type_of
from spatioroute.reasoning.samples import unit_vectors

if TYPE_CHECKING:
    from spatioroute.reasoning.grounding.grounder import Grounder

CHOICES = ("nearest", "farthest", "most", "least", "middle", "alone")
_UNLIKELY_ANCHOR = 1.0  # Metres that are added to a gap for each factor of e by which its anchor is less likely.


def is_choice(condition: Call, viewpoint: Viewpoint) -> bool:
    """A bearing is a choice too, where the viewer is only imagined: "facing the beds, the one on the left"."""
    return condition.op in CHOICES or (condition.op == "bearing" and viewpoint.imagined)


def score_choice(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    """Return the (samples or 1, things) probability that each is the one chosen, among `things` as they are scored."""
    rank = round(condition.numbers[0]) if condition.numbers else 1
    values = rate(grounder, condition, things)
    scores = score_rank(values, things.scores * np.isfinite(values), rank) * np.isfinite(values)
    if condition.op == "bearing":  # All that lie to that side of the others' middle are on that side too.
        middle = (values * things.scores).sum(axis=1, keepdims=True) / (things.scores.sum(axis=1, keepdims=True) + 1e-9)
        scores = np.maximum(scores, grounder.config.loose_same_side * (values > middle))
    return scores


def rate(grounder: "Grounder", condition: Call, things: Selection) -> Floats:
    """Return (samples or 1, things) values in units of their blur, of which a choice takes the highest."""
    config, centres = grounder.config, things.boxes.centres
    gap_blur = config.gap_blur * (config.loose_gap_blur if grounder.loose else 1)
    if condition.op in ("nearest", "farthest"):
        gaps = measure_gaps(grounder, condition.things[0], things)
        return np.where(np.isfinite(gaps), -gaps if condition.op == "nearest" else gaps, -np.inf) / gap_blur
    if condition.op == "middle":
        middle = things.scores @ centres / (things.scores.sum(axis=1, keepdims=True) + 1e-9)
        return np.asarray(-np.linalg.norm(centres - middle[:, None], axis=2) / gap_blur)
    if condition.op == "alone":
        apart = np.where(things.differ_from(things), things.boxes.gaps(things.boxes), 1e3)
        return np.asarray(
            (apart + 1e3 * (grounder.viewpoint.mean(things.scores) < 0.3)).min(axis=1, initial=1e3)[None] / gap_blur
        )
    scale, sign = condition.args[0], -1 if condition.op == "least" else 1
    if type_of(scale) == "direction":
        return _measure_offsets(grounder, scale, things) / gap_blur
    if op_of(scale) == "elevation":
        return np.asarray(sign * centres[None, :, 2] / (gap_blur / 2))
    if op_of(scale) == "brightness":
        blur = config.brightness_blur
    else:
        blur = config.size_blur * (config.loose_size_blur if grounder.loose else 1)
    return np.asarray(sign * np.log(measure_scale(grounder.map, things.indices, op_of(scale)) + 0.01)[None] / blur)


def measure_gaps(grounder: "Grounder", node: Node, things: Selection) -> Floats:
    """Return the (samples or 1, things) metres to the nearest of what `node` means, other than itself."""
    viewpoint = grounder.viewpoint
    if op_of(node) == "me":
        poses = viewpoint.placed if viewpoint.placed and viewpoint.imagined else viewpoint.poses
        return things.boxes.gaps_from(poses.positions)
    if name_of(node) == "floor":
        return np.asarray(things.boxes.bottoms[None] - grounder.map.floor).clip(0)
    anchors = grounder.select_anchors(node)
    gaps = anchors.boxes.gaps(things.boxes)
    if grounder.loose:  # Of things that all touch the anchor, people go by their middles.
        gaps = gaps + grounder.config.loose_centres * anchors.boxes.gaps_from(things.boxes.centres[:, :2]).T
    penalties = -_UNLIKELY_ANCHOR * np.log(anchors.relative + 1e-9)
    penalties = np.where(penalties < 0.5, 0, penalties * 4)  # Anchors that fit about as well are all meant.
    return np.asarray((np.where(anchors.differ_from(things), gaps, np.inf) + penalties[..., None]).min(axis=1))


def _measure_offsets(grounder: "Grounder", direction: Node, things: Selection) -> Floats:
    """Return the (samples, things) metres by which each lies toward a direction, as the viewer sees them."""
    viewpoint, angle = grounder.viewpoint, angle_of(direction)
    if viewpoint.placed is None:
        raise Unmeasurable("no_position", "no_position")
    if viewpoint.imagined:  # To someone who faces a group, its front is the near side.
        return np.asarray(unit_vectors(viewpoint.placed.headings + 180 - angle) @ things.boxes.centres[:, :2].T)
    offsets = things.boxes.centres[:, :2] - viewpoint.poses.positions[:, None]
    return np.asarray((offsets * unit_vectors(viewpoint.headings + angle)[:, None]).sum(axis=2))
