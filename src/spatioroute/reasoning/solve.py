"""Answers a `Query` from a map, with a calibrated confidence. Words and tools alike come in here."""

import contextlib
import re
from dataclasses import dataclass, replace

import numpy as np

from spatioroute.fitted import load_weights, sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.colors import WEIGHTS
from spatioroute.reasoning.placing import Poses, place
from spatioroute.reasoning.query import Kind, Query, Stance, Thing
from spatioroute.reasoning.relations import SURFACES
from spatioroute.reasoning.rules import RULES
from spatioroute.reasoning.rules.verdict import Verdict, offset_of, pose_for
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

# The kinds that SQA3D can score. It words the answers of the others too freely, so they share the first one's weights.
CALIBRATED = (
    *(Kind.DIRECTION, Kind.COUNT, Kind.PARITY, Kind.COMPARE, Kind.VISIBLE, Kind.REACH, Kind.EXISTS, Kind.IDENTIFY),
    *(Kind.COLOR, Kind.SHAPE, Kind.CLEAR, Kind.CLOCK),
)
_FITS = 0.5
_LENGTH = re.compile(r"(?<!about )(?<! x )(?<! by )(?<![\d.])\d[\d.]* (?:[cm]?m|ft|in|steps|square)\b")


@dataclass(frozen=True)
class Solution:
    verdict: Verdict
    fitting: float  # How well the worst of the query's descriptions fits the map.
    doubt: float  # The share of the situation that could not be used.
    features: Floats  # What the confidence is made from.
    confidence: float


def viewpoint(room: ObjectMap, asker: Stance | Pose | None, turn: float = 0) -> Viewpoint:
    """The asker is placed only if a rule needs it."""
    if not room.objects and not (room.history and room.history.gone):
        raise Unmeasurable("not_found", "I have not seen any objects in this scene.")

    def locate() -> Poses | None:
        if isinstance(asker, tuple):
            room.require_near(*asker[:2])
        poses = Poses.at(asker) if isinstance(asker, tuple) else asker and place(room, asker)
        return poses.turned(turn) if poses else None

    return Viewpoint(
        room, locate, frozenset(clue.name for clue in asker.clues) if isinstance(asker, Stance) else frozenset()
    )


def best_guess(room: ObjectMap, query: Query, asker: Stance | Pose | None) -> Solution | None:
    """For a query that cannot be solved as it stands: it passes over the parts of a description that the map lacks."""
    with contextlib.suppress(Unmeasurable):
        return solve(room, query, asker, loose=True)
    return None


def find(room: ObjectMap, thing: Thing, asker: Stance | Pose | None = None) -> list[int]:
    """The objects that fit a description. Raises `Unmeasurable`."""
    view = viewpoint(room, asker)
    chosen, fits = view.meant(thing) if thing.order is not None or thing.bulk else view.fit(thing)
    if view.fitting < _FITS:  # The map cannot check which chairs are red.
        return []
    return [number for number, fit in zip(chosen, view.mean(fits), strict=True) if fit > _FITS]


def pick(room: ObjectMap, thing: Thing, asker: Stance | Pose | None) -> tuple[int, Pose | None] | None:
    """The one object that a description means, and the asker's pose, if the map leaves little doubt of it."""
    with contextlib.suppress(Unmeasurable):
        view = viewpoint(room, asker)
        chosen, meant = view.meant(thing)
        if view.mean(meant).max() * view.fitting > _FITS:
            return chosen[int(view.mean(meant).argmax())], pose_for(view)
    return None


def facing(room: ObjectMap, pose: Pose, stance: Stance) -> Pose | None:
    """The pose, turned to the nearest of what the stance faces."""
    if not (chosen := room.best_matching(stance.clues[-1].name)):
        return None
    _, bearing = min(offset_of(room, number, pose) for number in chosen)
    return pose[0], pose[1], pose[2] + bearing + stance.turn


def solve(room: ObjectMap, query: Query, asker: Stance | Pose | None = None, loose: bool = False) -> Solution:
    """Raises `Unmeasurable`. With `loose`, the query is only a guess at what was asked."""
    if loose:
        query = replace(query, things=tuple(_as_mapped(room, thing, query.kind) for thing in query.things))
        asker = replace(asker, oriented=True) if isinstance(asker, Stance) else asker
    view = viewpoint(room, asker, query.turn)
    verdict = RULES[query.kind](view, query)
    verdict = replace(verdict, sentence=re.sub(r"\btv(?=s?\b)", "TV", verdict.sentence))
    if room.estimated:
        answer, said = (_LENGTH.sub(r"about \g<0>", text) for text in (verdict.answer, verdict.sentence))
        verdict = replace(verdict, answer=answer, sentence=said)
    doubt, chance = view.used.doubt if view.used else 0, float(np.clip(verdict.chance, 0.02, 0.98))
    odds = np.log(chance / (1 - chance))
    sureness = view.used.likeliest(view.weights)[1] if view.used else 1
    unsure_map = 1 - float(room.chances[room.things].mean()) if room.things else 0
    shared = [odds, 1 - sureness, doubt, np.log(view.fitting + 0.05), loose, unsure_map, verdict.answer == "no"]
    own = np.eye(len(CALIBRATED))[CALIBRATED.index(query.kind) if query.kind in CALIBRATED else 0]
    features = np.concatenate([shared, own, own * odds])
    confidence = float(sigmoid(features @ load_weights(WEIGHTS)["confidence"]))
    return Solution(verdict, view.fitting, doubt, features, confidence)


def _as_mapped(room: ObjectMap, thing: Thing, kind: Kind) -> Thing:
    """For a guess: "the blanket on the bed" is the bed if the map has no blanket, or any blanket if it has no bed."""
    if not (thing.relation and thing.relation.anchors):
        return thing
    anchor = thing.relation.anchors[0]
    if anchor.names and not SURFACES & set(anchor.names) and not any(map(room.matching, anchor.names)):
        return replace(thing, relation=None, way=thing.way or anchor.way)
    stands_in = (
        thing.names and not any(map(room.matching, thing.names)) and kind not in (Kind.COUNT, Kind.EXISTS, Kind.PARITY)
    )
    return anchor if stands_in else thing


def evidence_of(room: ObjectMap, number: int, pose: Pose | None) -> str:
    """Such as "sofa: 2.1 m away, 80 degrees to your left"."""
    label, (x, y, _) = room.labels[number], room.centres[number]
    if pose is None:
        return f"{label} at ({x:z.1f}, {y:z.1f})"
    gap, bearing = offset_of(room, number, pose)
    side = (
        f"{abs(round(bearing))} degrees to your {'left' if bearing > 0 else 'right'}"
        if round(bearing)
        else "straight ahead"
    )
    return f"{label}: {'about ' * room.estimated}{gap:.1f} m away, {side}"
