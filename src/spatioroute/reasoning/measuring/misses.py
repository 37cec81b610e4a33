"""What a scan may have missed. "No", and a count, rest on this as much as on what was found."""

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.mapping.names import STRUCTURE, VOCABULARY, Match, canonical, kinds, unnumbered
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.priors import priors_of
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.queries import Node, conditions_of, name_of

# The share of things that a map has, where their room was seen well. These are of the scans that were tuned on.
_BULKY, _MIDDLING, _SMALL = 0.9, 0.7, 0.4
_SELDOM_MISSED = 0.6
_SEEN_WELL = 0.5  # The share of the rooms' edges that must have been seen.
_HIGH_UP = 0.7  # Metres. A camera is seldom pointed at what begins above this.
_MOST_MISSED = 8
_GLIMPSED, _GLIMPSED_THERE = 0.06, 0.3  # Scores that rule out a "no": where only the name is in doubt, or the place.
_NO_OTHER = 0.85  # How likely it must be that no second one was missed.


def estimate_recall(object_map: ObjectMap, name: str) -> float:
    """Return the probability that a thing of this name would be on the map, if it stood in the scanned rooms."""
    survey, name = object_map.survey, canonical(name)
    if survey is None or not survey.sought.intersection([name, *kinds(name)]):
        return 0
    *sides, rise = priors_of(name).usual(50)[0]
    least, middle, _ = np.sort(sides)
    recall = _BULKY if least > 0.3 and middle > 0.45 else _MIDDLING if middle > 0.28 else _SMALL
    recall *= (0.7 if rise > _HIGH_UP else 1) * (1 if name in VOCABULARY else 0.75)
    return float(recall * survey.placed * _estimate_coverage(object_map) ** 0.5)


def _estimate_coverage(object_map: ObjectMap) -> float:
    rooms = object_map.rooms if object_map.plan.has_floor else []
    coverage = np.average([room.coverage for room in rooms], weights=[room.area for room in rooms]) if rooms else 0
    return float(coverage) if coverage >= _SEEN_WELL else 0


def is_seldom_missed(object_map: ObjectMap, name: str) -> bool:
    return estimate_recall(object_map, name) >= _SELDOM_MISSED


def _estimate_absence(object_map: ObjectMap, name: str) -> float:
    """Return the probability that there is none of a thing that was not found, given the things that were."""
    present = float(priors_of(canonical(name)).estimate_presence(object_map.names)[0])
    return (1 - present) / (1 - present * estimate_recall(object_map, name))


def estimate_missed(object_map: ObjectMap, name: str, found: int) -> Floats:
    """Return the probability that 0, 1, 2 and so on more were missed, beside those that were found.

    Each further one is taken to be as likely as the last, at the rate at which the training rooms have another.
    """
    rate = float(priors_of(canonical(name)).repeats[0]) * (1 - estimate_recall(object_map, name))
    steps = np.arange(1, _MOST_MISSED + 1)
    odds = np.cumprod([1, *(rate * (found + steps) / steps)])
    return np.asarray(odds / odds.sum())


def weigh_absence(grounder: Grounder, node: Node) -> float | None:
    """Return the probability that there is no such thing, if the scan found none and would seldom miss one."""
    if not (name := name_of(node)) or unnumbered(name) != name or not grounder.map.survey:
        return None
    try:
        grounder.select(name, counting=True)
    except Unmeasurable as error:
        # What is like it may be it, under another name.
        if (
            error.cause == "unseen"
            and is_seldom_missed(grounder.map, name)
            and not grounder.map.matching(name, Match.WIDER)
        ):
            return _estimate_absence(grounder.map, name)
    return None


def require_evidence_of_none(grounder: Grounder, node: Node, nearest_miss: float) -> None:
    """Refuse to say that a scan has nothing that fits, unless such things are seldom missed or the place is bare.

    `nearest_miss` is the highest score of any object for being such a thing.
    """
    object_map, name = grounder.map, name_of(node)
    if not object_map.survey or grounder.lenient:
        return
    if name and nearest_miss > (_GLIMPSED_THERE if grounder.map.named(name) and conditions_of(node) else _GLIMPSED):
        raise Unmeasurable("not_found", "nothing_fits", thing=node)
    surfaces = [own.things[0] for own in conditions_of(node) if own.op == "on" and name_of(own.things[0])]
    if name and is_seldom_missed(object_map, name):
        return
    if surfaces and canonical(name_of(surfaces[0])) not in STRUCTURE:
        anchors = grounder.select_anchors(surfaces[0])
        meant = np.compress(grounder.viewpoint.mean(anchors.relative) > 0.5, anchors.indices)
        if all(object_map.objects[index].bare for index in meant):
            grounder.completeness = 1
            return
    # A thing of which rooms have but one, and which was found elsewhere, is not here.
    if (estimate_missed(object_map, name, 1)[0] < _NO_OTHER) if name else surfaces:
        raise Unmeasurable("not_found", "none_seen", things=node)
