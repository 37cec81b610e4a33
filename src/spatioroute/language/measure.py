"""Answers a question from the object map, when it is understood whole and is no close call."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spatioroute.language.phrases import normalise
from spatioroute.language.queries import Query, read_question
from spatioroute.language.rules import RULES
from spatioroute.language.situation import read_situation
from spatioroute.mapping.objects import Object, ObjectMap, Pose
from spatioroute.reasoning.locate import COUNT, Poses, from_centre, locate, wrap
from spatioroute.reasoning.query import Clue
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

AGREEMENT = 0.6  # The share of the asker's possible poses that must give one answer.
WARY_AGREEMENT = 0.7  # The same, when the situation names something that the map lacks, or the pose is exact.
_MOST_CLUES = 8


@dataclass(frozen=True)
class Measurement:
    answer: str
    evidence: str
    objects: list[Object]
    pose: Pose | None
    origin: str


def measure(
    map_with: Callable[[list[str]], ObjectMap], question: str, situation: str = "", pose: Pose | None = None
) -> Measurement | None:
    """`map_with(names)` gives a map that has looked for those names. Only a question that is understood calls it."""
    if (query := read_question(question)) is None:
        return None
    if (stance := _stance(query, situation, pose)) is None:
        return None
    clues, pose = stance
    room = map_with([*query.names, *(clue.name for clue in clues)])
    if pose:
        room.require_near(*pose[:2])
    known = tuple(clue for clue in clues if _is_mapped(room, clue, query))
    # What lies in a direction may be something that the map lacks, so that needs a map with all that was named.
    if not room.objects or (len(known) < len(clues) and (query.hypothetical or query.kind == "what")):
        return None
    view = Viewpoint(room, lambda: _poses(room, query, known, pose))
    try:
        votes = RULES[query.kind](view, query)
    except Unmeasurable:
        return None
    answer, agreeing = Counter(votes.tolist()).most_common(1)[0]
    if not answer or agreeing < COUNT * (AGREEMENT if len(known) == len(clues) and not pose else WARY_AGREEMENT):
        return None
    return _explained(view, query, answer, (votes == answer).tolist(), pose)


def pose_from(map_with: Callable[[list[str]], ObjectMap], situation: str) -> Pose | None:
    """The asker's typical pose, if the situation pins it down."""
    clues = read_situation(normalise(situation))[:_MOST_CLUES]
    room = map_with([clue.name for clue in clues])
    if not (known := tuple(clue for clue in clues if room.maybe_named(clue.name))):
        return None
    poses = locate(room, known)
    typical = poses.typical([True] * COUNT)
    alike = (np.abs(wrap(poses.headings - poses.headings[typical])) < 35) & (
        np.linalg.norm(poses.positions - poses.positions[typical], axis=1) < 1.5
    )
    return poses.pose(typical) if alike.mean() >= AGREEMENT else None


def describe_object(room: ObjectMap, number: int, pose: Pose | None) -> str:
    """Such as "sofa: 2.1 m away, 80 degrees to your left"."""
    name, (x, y, _) = room.objects[number].name, room.centres[number]
    if pose is None:
        return f"{name} at ({x:z.1f}, {y:z.1f})"
    standing = Poses(np.array([pose[:2]]), np.array([pose[2]]))
    bearing = round(float(standing.bearings(room, [number])[0, 0]))
    side = f"{abs(bearing)} degrees to your {'left' if bearing > 0 else 'right'}" if bearing else "straight ahead"
    return f"{name}: {room.gaps(standing.positions, [number])[0, 0]:.1f} m away, {side}"


def _stance(query: Query, situation: str, pose: Pose | None) -> tuple[tuple[Clue, ...], Pose | None] | None:
    """The clues or the pose to go by. What a question says of the asker comes before what was said earlier."""
    stated = () if pose else read_situation(normalise(situation))[:_MOST_CLUES]
    if not query.situation:
        return stated, pose
    supposed = read_situation(query.situation)[:_MOST_CLUES]
    if any(clue.nearness != "any" for clue in supposed):
        return supposed, None
    if pose or not supposed:
        return None
    return (*supposed, *(Clue(clue.name, clue.nearness) for clue in stated if clue.nearness != "any")), None


def _is_mapped(room: ObjectMap, clue: Clue, query: Query) -> bool:
    """An "armchair" may be a mapped chair. But to face a "closet door" and ask for "the door" takes two."""
    maybe = room.maybe_named(clue.name)
    asked_for = len(maybe) == 1 and maybe in map(room.named, query.names)
    return bool(room.named(clue.name) or (maybe and not asked_for))


def _poses(room: ObjectMap, query: Query, clues: tuple[Clue, ...], pose: Pose | None) -> Poses:
    if pose:
        poses = Poses.around(*pose)
    elif clues:
        poses = (from_centre(room, clues) if query.hypothetical else None) or locate(
            room, _with_implied(room, query, clues)
        )
    else:
        raise Unmeasurable
    return replace(poses, headings=poses.headings + query.turn)


def _with_implied(room: ObjectMap, query: Query, clues: tuple[Clue, ...]) -> tuple[Clue, ...]:
    """A question is a clue too. "The desk on my left" is there, and "how many chairs are behind me" hints at some."""
    placed = [(noun.name, noun.where, 0.01) for noun in (*query.nouns, query.anchor) if noun and noun.where]
    if query.where and query.kind in ("count", "parity", "divisible") and any(c.angle is not None for c in clues):
        placed.append((query.nouns[0].name, query.where, 0.1))
    implied = (Clue(name, "any", where.angle + query.turn, where.reach / 2, doubt) for name, where, doubt in placed)
    return (*clues, *(clue for clue in implied if room.maybe_named(clue.name)))


def _explained(view: Viewpoint, query: Query, answer: str, agreeing: Sequence[bool], given: Pose | None) -> Measurement:
    typical, pose = 0, None
    if view.used:
        typical = view.used.typical(agreeing)
        pose = (given[0], given[1], given[2] + query.turn) if given else view.used.pose(typical)
    numbers = list(dict.fromkeys(int(n) for picks in view.picks for n in picks[typical] if n >= 0))
    evidence = (
        "; ".join(describe_object(view.room, number, pose) for number in numbers) or "none lies in that direction"
    )
    return Measurement(answer, evidence, [view.room.objects[number] for number in numbers], pose, view.room.origin)
