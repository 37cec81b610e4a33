"""What a rule gives, and the words that its sentences share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.names import unnumbered
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.placing import wrap
from spatioroute.reasoning.query import METRES_IN, Thing, Unit
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

_SECTORS = (
    *("ahead of you", "ahead and to your left", "on your left", "behind you to the left"),
    *("behind you", "behind you to the right", "on your right", "ahead and to your right"),
)


@dataclass(frozen=True)
class Verdict:
    answer: str
    chance: float  # By the map and the poses alone, before calibration.
    sentence: str
    objects: Sequence[int] = ()
    pose: Pose | None = None  # Where the asker is, if the answer holds.
    settled: bool = False  # The bearing is known, and only its name is a close call.
    route: Sequence[tuple[float, float]] = ()


def pose_for(view: Viewpoint, agreeing: Floats | float = 1) -> Pose | None:
    """The likeliest of the poses that give the answer."""
    return view.used.likeliest(view.weights * (agreeing + 1e-6))[0] if view.used else None


def yes_or_no(
    chance: float, view: Viewpoint, by_pose: Floats, said: tuple[str, str], objects: Sequence[int]
) -> Verdict:
    yes = chance >= 0.5
    pose = pose_for(view, by_pose if yes else 1 - by_pose)
    return Verdict(
        "yes" if yes else "no", max(chance, 1 - chance), f"{'Yes' if yes else 'No'}, {said[not yes]}.", objects, pose
    )


def name_of(room: ObjectMap, number: int, thing: Thing | None = None) -> str:
    """In the asker's own word, where that is the map's too."""
    if thing and thing.words and room.names[number] in thing.names and not thing.words.endswith("s"):
        return thing.words
    return unnumbered(room.objects[number].name).replace("_", " ").lower()


def the(room: ObjectMap, number: int, thing: Thing | None = None) -> str:
    name = name_of(room, number, thing)
    return f"the {name} {'are' if name.endswith('s') and not name.endswith('ss') else 'is'}"


def seen_in_part(room: ObjectMap, number: int) -> Unmeasurable:
    return Unmeasurable("ambiguous", f"I have seen only part of the {name_of(room, number)}, so I cannot tell.")


def offset_of(room: ObjectMap, number: int, pose: Pose) -> tuple[float, float]:
    """Metres to its nearest edge, and degrees anticlockwise to its centre."""
    x, y = room.centres[number, :2] - pose[:2]
    return float(room.gaps(np.array([pose[:2]]), [number])[0, 0]), float(wrap(np.degrees(np.arctan2(y, x)) - pose[2]))


def whereabouts(room: ObjectMap, number: int, pose: Pose, unit: Unit = "m") -> str:
    """Such as "on your left, 2.6 m away, at 10 o'clock"."""
    gap, bearing = offset_of(room, number, pose)
    return f"{_SECTORS[round(bearing / 45) % 8]}, {length(gap, unit)} away, at {hour_of(bearing)} o'clock"


def hour_of(bearing: float) -> int:
    return round(-bearing / 30) % 12 or 12


def length(metres: float, unit: Unit = "m", digits: int = 1) -> str:
    return f"{metres / METRES_IN[unit]:.{ {'m': digits, 'ft': 1}.get(unit, 0) }f} {unit}"


def listing(room: ObjectMap, numbers: Sequence[int]) -> str:
    """Such as "a mug and 2 books"."""
    counts = Counter(name_of(room, number) for number in numbers)
    return joined([some(name, count) for name, count in counts.items()])


def some(name: str, count: int) -> str:
    if count == 1:
        return name if name.endswith("s") else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
    ending = "" if name.endswith("s") else "es" if name.endswith(("ch", "sh", "x")) else "s"
    return f"{count or 'no'} {name[:-1] + 'ves' if name.endswith('lf') else name + ending}"


def joined(parts: Sequence[str]) -> str:
    return " and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else "".join(parts)


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
