"""Measures what a query asks, to a typed result."""

from collections.abc import Callable

from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.rooms import is_room
from spatioroute.reasoning.measuring import bearings, history, labels, naming, rooms, truths, walking
from spatioroute.reasoning.measuring.quantities import measure_quantity
from spatioroute.reasoning.queries import Call, Node, call, name_of, type_of
from spatioroute.reasoning.results import Result

_ANSWERS: dict[str, Callable[[Grounder, Call], Result]] = {
    "direction": bearings.measure_direction,
    "hour": bearings.measure_direction,
    "where": bearings.measure_where,
    "name": naming.name_things,
    "which": naming.choose_between,
    "parity": labels.measure_parity,
    "color": labels.measure_color,
    "shape": labels.measure_shape,
    "bed_size": labels.measure_bed_size,
    "room_type": labels.measure_room_type,
    "room_of": rooms.find_room_of,
    "route": walking.give_way,
    "obstacle": walking.find_obstacles,
    "last_seen": history.find_sighting,
    "changes": history.find_changes,
    "in_view": history.list_in_view,
}


def measure(grounder: Grounder, question: Node) -> Result:
    """Return the result of one statement of a query. A set of objects by itself asks where they are."""
    if not isinstance(question, Call) or type_of(question) == "objects":
        question = call("where", question)
    if question.op in ("count", "exists", "name") and is_room(grounder.map, name_of(question.args[0])):
        return (rooms.name_room if question.op == "name" else rooms.list_rooms)(grounder, question)
    if question.op in _ANSWERS:
        return _ANSWERS[question.op](grounder, question)
    if question.type == "quantity":
        return measure_quantity(grounder, question)
    if question.type == "truth":
        return truths.measure_truth(grounder, question)
    raise Unmeasurable("not_understood", "not_understood")
