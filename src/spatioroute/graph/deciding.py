"""The one table that decides who answers a question that the map did not settle."""

from typing import Literal

from spatioroute.reasoning.errors import Reason
from spatioroute.reasoning.queries import Call, Node, op_of, walk

# "Metric" is about bearings, metres or the past, which a VLM can only make up. "Seeking" asks where a thing is or
# whether there is one, which a detector has been through every view for. "Visual" is all that frames can show.
Topic = Literal["metric", "seeking", "visual"]
# "Vlm guess" is the VLM's answer, marked as a guess because the map was tried and fell short.
Answerer = Literal["vlm", "vlm guess", "nobody"]

_TOPICS: tuple[Topic, ...] = ("metric", "seeking", "visual")
_WHO_ANSWERS: dict[Reason, tuple[Answerer, Answerer, Answerer]] = {
    "not_spatial": ("nobody", "vlm", "vlm"),
    "not_understood": ("nobody", "vlm", "vlm"),
    "no_map": ("nobody", "vlm", "vlm"),
    "no_position": ("nobody", "vlm", "vlm"),
    "not_found": ("nobody", "nobody", "vlm guess"),
    "ambiguous": ("nobody", "vlm guess", "vlm guess"),
}
_LOOKS = ("look", "color", "shape", "other")
_LOOK_CONDITIONS = ("colored", "shaped", "described")
_METRIC = {
    *("me", "bearing", "direction", "hour", "distance", "walk", "route", "obstacle", "clear", "blocks", "fits"),
    *("visible", "reachable", "within", "nearest", "farthest", "last_seen", "changes", "moved", "unsupported"),
    *("again", "bed_size", "longest_side", "area"),
}
_SIZES = ("height", "width", "length", "depth", "size", "elevation")


def choose_answerer(reason: Reason, topic: Topic, sees: bool, guess: bool) -> Answerer:
    """Return who answers. `sees` says whether the scene has frames, and `guess` that a guess beats no answer."""
    answerer = _WHO_ANSWERS[reason][_TOPICS.index(topic)] if sees else "nobody"
    return "vlm guess" if answerer == "nobody" and guess else answerer


def is_about_looks(question: Node) -> bool:
    """Return whether it asks how a thing looks, wherever that thing lies."""
    if isinstance(question, Call) and question.op == "is":
        return any(condition.op in _LOOK_CONDITIONS for condition in question.conditions)
    return op_of(question) in _LOOKS


def find_topic(question: Node | None, searched: bool) -> Topic:
    """Return a question's topic. `searched` says whether a detector looks for its things."""
    if not isinstance(question, Call):
        return "seeking" if question else "metric"
    in_room = question.op == "is" and [condition.op for condition in question.conditions] == ["in_room"]
    if is_about_looks(question) or in_room:
        return "visual"
    measured = question.op in (*_SIZES, "convert", "minus", "plus", "ratio")
    if measured or any(
        op_of(node) in _METRIC or op_of(node) in ("m", "cm", "mm", "ft", "in") for node in walk(question)
    ):
        return "metric"
    return "seeking" if searched and question.op in ("where", "exists", "objects") else "visual"
