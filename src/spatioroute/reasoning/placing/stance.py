"""Places the viewer by the stance of a situation or a query, and follows their turns and steps."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.floor.plan import Cell
from spatioroute.mapping.names import Match, canonical, singular
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.names import match_name
from spatioroute.reasoning.grounding.rooms import is_room, list_signs, score_in_room
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.grounding.viewpoint import angle_of
from spatioroute.reasoning.placing.model import Clue, sample_poses
from spatioroute.reasoning.queries import Call, Node, conditions_of, name_of, op_of, walk
from spatioroute.reasoning.samples import JITTER, QUANTILES, Poses, angles_of, draw, unit_vectors, wrap

NEAR_STANCES = ("at", "sit", "use", "back_to")
MOVES = ("turn", "step", "lost")
_STATED_ANGLES = {"face": 0, "use": 0, "back_to": 180}
_SPAN = 3.0  # Metres. Nobody is at two things that lie further apart.
_BODY = 0.3  # Metres: the median gap to what one has one's back to, in the training situations.
_VIEWING_DISTANCE = 1.5  # Metres from a thing at which a viewer is imagined.


@dataclass(frozen=True, eq=False)
class Situation:
    """What some words say of where the asker stands."""

    stance: tuple[Call, ...] = ()  # What they state outright.
    clues: tuple[Clue, ...] = ()  # Each thing that they name, for the fitted model.
    context: Floats | None = None  # What they imply as a whole.

    def find_room(self, object_map: ObjectMap) -> str:
        """Return the name of the room that it puts the asker in, if the map has one, or else an empty string."""
        said = [name_of(own.args[0]) for own in self.stance if own.op in ("stand_in", "at", "sit")]
        rooms = [name for name in said if canonical(name) != "room" and is_room(object_map, name)]
        return next(
            (name for name in reversed(rooms) if list_signs(object_map, name) or object_map.rooms.named(name)), ""
        )

    def find_unseen(self, object_map: ObjectMap) -> str:
        """Return the name of a thing that the asker is at or faces, if the map lacks one, or else an empty string."""
        said = (name_of(own.args[0]) for own in self.stance if own.op in (*NEAR_STANCES, "face"))
        things = (name for name in said if name and not is_room(object_map, name))
        return next((name for name in things if not match_name(object_map, name).any()), "")

    @property
    def locates(self) -> bool:
        """Whether it says where the asker is, and not only which way they face."""
        return any(statement.op in (*NEAR_STANCES, "have") for statement in self.stance)


def list_told(stance: Sequence[Call]) -> list[Call]:
    """Return the statements that tell something of where the viewer is."""
    return [statement for statement in stance if statement.op not in ("ignore", "nowhere", "stand_in")]


def split_moves(stance: Sequence[Call]) -> tuple[list[Call], list[Call]]:
    """Return the statements that place the viewer, and the turns and steps that follow them."""
    placing: list[Call] = []
    moves: list[Call] = []
    for statement in list_told(stance):
        if statement.op in MOVES or (statement.op == "face" and (moves or any(own.op == "face" for own in placing))):
            moves.append(statement)
        elif any(move.op in MOVES for move in moves):  # What is said after a move replaces the headings before it.
            placing, moves = [*(own for own in placing if own.op in ("at", "sit")), statement], []
        else:
            placing, moves = [*placing, *moves, statement], []
    return placing, moves


def place(grounder: Grounder, situation: Situation) -> Poses | None:
    """Return the poses that fit a situation, or None if the map lacks all that it names, or it contradicts itself.

    `grounder` has no viewpoint of its own.
    """
    statements, moves = split_moves(situation.stance)
    room = situation.find_room(grounder.map)
    if room:  # It is a place to be in, and no thing to be at.
        statements = [
            own for own in statements if not (own.op in NEAR_STANCES and is_room(grounder.map, name_of(own.args[0])))
        ]
    clues = [clue for clue in situation.clues if not (room and clue.name == canonical(room))]
    clues = _attach_statements(grounder, clues, statements)
    found = [bool(match_name(grounder.map, clue.name).any()) for clue in clues]
    if situation.context is None or not any(found):
        return follow(grounder, _spread_over(grounder, room), moves) if room else None
    if _contradicts_itself(grounder, clues):
        return None
    within = partial(score_in_room, grounder.map, room) if room else None
    line = _draw_line(grounder, statements, clues)
    if line and within and within(line.positions).mean() < 0.8:
        line = None
    poses = line or sample_poses(grounder.map, clues, situation.context, within)
    stated = [known for clue, known in zip(clues, found, strict=True) if clue.near or clue.angle is not None] or found
    headed = [known for clue, known in zip(clues, found, strict=True) if clue.angle is not None]
    # A heading that rests on a thing that the map lacks is no heading. Nor is half of "by A, facing B" a place.
    lost = (headed and not any(headed)) or (_is_line(statements) and not all(stated))
    oriented = bool(headed) or any(statement.op == "sit" for statement in statements) or grounder.lenient
    return follow(grounder, replace(poses, oriented=oriented, probability=0 if lost else float(np.mean(stated))), moves)


def _spread_over(grounder: Grounder, room: str) -> Poses:
    """Return poses all over a room's free floor, or else at what marks it, with no heading."""
    object_map, plan = grounder.map, grounder.map.plan
    places = np.vstack([plan.centres[plan.cells == Cell.FREE], object_map.centres[list_signs(object_map, room), :2]])
    totals = score_in_room(object_map, room, places).cumsum()
    return Poses(
        places[np.searchsorted(totals, np.random.default_rng(0).permutation(QUANTILES) * totals[-1])],
        360 * QUANTILES,
        oriented=False,
    )


def follow(grounder: Grounder, poses: Poses, moves: Sequence[Call]) -> Poses:
    """Return the poses after some turns and steps."""
    for move in moves:
        if move.op == "turn":
            angle = angle_of(move.args[0])
            poses = poses.moved(float(np.copysign(1, angle) * move.numbers[0]) if move.numbers else angle)
        elif move.op == "step" and poses.oriented:
            poses = poses.moved(0, angle_of(move.args[0]), float(np.median(grounder.measure_length(move.args[1]))))
        elif move.op == "face" and (things := _select(grounder, move.args[0])):
            gaps = things.boxes.gaps_from(poses.positions) + 1e3 * (things.relative < 0.5)
            toward = angles_of(things.boxes.centres[gaps.argmin(axis=1), :2] - poses.positions)
            poses = replace(poses.moved(wrap(toward - poses.headings + JITTER[:, 2] * 4)), oriented=True)
        else:
            poses = replace(poses, probability=0)
    return poses


def imagine(grounder: Grounder, stance: Sequence[Call], subject: Node) -> Poses | None:
    """Return the poses of a speaker who faces something, and whose place is not known.

    With no stance, they face `subject`, the things that they describe.
    """
    targets = _select(grounder, name_of(subject) or subject)
    faced = next((own.args[0] for own in stance if own.op in ("face", "use")), None)
    stood = next((own.args[0] for own in stance if own.op in ("at", "sit", "back_to")), None)
    things = (_select(grounder, faced) if faced else None) or targets
    if things is None:
        return None
    likely = things.take(np.flatnonzero(things.relative.mean(axis=0) > 0.5))
    name = name_of(faced or subject).lower()
    if len(likely.indices) > 1 and (
        things is targets or singular(name) != name or canonical(name) == canonical(name_of(subject))
    ):
        boxes, names, odds = Boxes.of([grounder.space.enclose(likely.boxes)]), [""], np.ones(1)
    else:  # Of several windows, the one that is faced is the one near what is described.
        boxes, names = likely.boxes, [[*grounder.map.names, ""][index] for index in likely.indices]
        odds = np.exp(-boxes.gaps((targets or likely).boxes).min(axis=1))
    if stood and (places := _select(grounder, stood)) and places.indices != likely.indices:
        positions = places.boxes.centres[draw(places.scores), :2]
        headings = angles_of(boxes.centres[draw(odds, seed=1), :2] - positions)
    else:
        angles, fronts = grounder.space.find_fronts(boxes, names, grounder.config)
        which, sides = np.divmod(draw((odds[:, None] * fronts).ravel()), 4)
        headings, reach = angles[which, sides] + 180, boxes.sizes[which, sides % 2] / 2 + _VIEWING_DISTANCE
        positions = boxes.centres[which, :2] - reach[:, None] * unit_vectors(headings)
    return follow(
        grounder, Poses(positions, headings + JITTER[:, 2] * 4, imagined=True), [m for m in stance if m.op == "turn"]
    )


def _select(grounder: Grounder, node: Node) -> Selection | None:
    with contextlib.suppress(Unmeasurable):
        return grounder.select_place(node) or grounder.select_definite(node)
    return None


def _attach_statements(grounder: Grounder, clues: Sequence[Clue], statements: Sequence[Call]) -> list[Clue]:
    """Return the clues, each with what the first unused statement about its name says."""
    waiting, attached = list(statements), []
    for clue in clues:
        statement = next((own for own in waiting if canonical(name_of(own.args[0])) == clue.name), None)
        if statement:
            waiting.remove(statement)
            node, odds = statement.args[0], None
            by_viewer = any(op_of(part) in ("me", "bearing") for part in walk(node))
            if (
                (conditions_of(node) or name_of(node)[-1].isdigit())
                and not by_viewer
                and (things := _select(grounder, node))
            ):
                odds = np.full(len(grounder.map.objects) + 1, 0.02)
                odds[things.indices] += things.relative.mean(axis=0)
            angle = angle_of(statement.args[1]) if statement.op == "have" else _STATED_ANGLES.get(statement.op)
            clue = replace(clue, angle=angle, near=statement.op in NEAR_STANCES, odds=odds)
        attached.append(clue)
    return attached


def _is_line(statements: Sequence[Call]) -> bool:
    return sorted(statement.op for statement in statements) in (["at", "face"], ["back_to", "face"])


def _draw_line(grounder: Grounder, statements: Sequence[Call], clues: Sequence[Clue]) -> Poses | None:
    """Take "by A, facing B" to the letter: from the middle of the one toward the middle of the other."""
    if not _is_line(statements):
        return None
    stood, faced = sorted(statements, key=lambda statement: statement.op == "face")
    named = {canonical(node) for node in walk(stood, faced) if isinstance(node, str)}
    more_is_said = any(clue.name not in named and grounder.map.named(clue.name) for clue in clues)
    starts, ends = (_select(grounder, statement.args[0]) for statement in (stood, faced))
    if more_is_said or starts is None or ends is None or canonical(name_of(faced.args[0])) == "wall":
        return None
    apart = (
        starts.boxes.gaps_from(ends.boxes.centres[:, :2]).T > 0
    )  # From a desk's middle, its laptop gives no heading.
    odds = (
        np.outer(starts.relative.mean(axis=0), ends.relative.mean(axis=0)) * apart / (1 + starts.boxes.gaps(ends.boxes))
    )
    if odds.max() < 1e-2:
        return None
    first, second = np.divmod(draw(odds.ravel()), len(ends.indices))
    own, toward = starts.boxes[first], ends.boxes.centres[second, :2] - starts.boxes.centres[first, :2]
    positions = own.centres[:, :2] + ((JITTER[:, :2] * own.sizes[:, :2] / 8)[:, None] @ own.axes)[:, 0]
    if stood.op == "back_to":  # The viewer stands just clear of it.
        along = np.abs((own.axes @ toward[..., None])[..., 0]) + 1e-6
        positions += toward * ((own.sizes[:, :2] / 2 + _BODY) / along).min(axis=1, keepdims=True).clip(max=0.5)
    return Poses(positions, angles_of(toward) + JITTER[:, 2] * 4)


def _contradicts_itself(grounder: Grounder, clues: Sequence[Clue]) -> bool:
    """As in "I am facing the TV, and the TV is behind me", or "I am on the bed and at the sink"."""
    if grounder.lenient:
        return False
    object_map = grounder.map
    near = [indices for clue in clues if clue.near and (indices := object_map.matching(clue.name))]
    if any(object_map.gaps_between(*pair).min() > _SPAN for pair in combinations(near, 2)):
        return True
    headed = [(clue.name, clue.angle) for clue in clues if clue.angle is not None]
    return any(
        first == second and abs(wrap(one - other)) >= 90 and len(object_map.matching(first, Match.WIDER)) == 1
        for (first, one), (second, other) in combinations(headed, 2)
    )
