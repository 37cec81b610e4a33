"""How many there are, and whether there are any."""

import re

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry import Floats
from spatioroute.reasoning.query import Query, Thing
from spatioroute.reasoning.rules.naming import landmark_of
from spatioroute.reasoning.rules.verdict import (
    Verdict,
    joined,
    listing,
    pose_for,
    sentence,
    some,
    the,
    whereabouts,
    yes_or_no,
)
from spatioroute.reasoning.settings import SETTINGS
from spatioroute.reasoning.viewpoint import Viewpoint

_SETTLED = 0.55
_MOST_UNSURE = 60  # Objects whose being counted is weighed one by one. The rest are taken as they most likely are.


def count(view: Viewpoint, query: Query) -> Verdict:
    chosen, counted, by_number = _tally(view, query.things[0])
    number = int(view.mean(by_number).argmax())
    objects, said = _counted(view, query.things[0], chosen, counted, by_number, number)
    if query.between:
        numbers = np.arange(by_number.shape[1])
        by_pose = by_number @ ((numbers >= query.between[0]) & (numbers <= query.between[1]))
        return yes_or_no(float(view.mean(by_pose)), view, by_pose, (said, said), objects)
    chance = float(view.mean(by_number)[number])
    # People dispute what is "on my left", which is what makes counts unsure in calibration. A whole room's is not so.
    glimpsed = 2 * sum(view.room.objects[counted].partial for counted in objects) > len(objects)  # More may be hidden.
    settled = view.room.scanned and view.used is None and chance > _SETTLED and not glimpsed
    return Verdict(str(number), chance, sentence(said), objects, pose_for(view, by_number[:, number]), settled)


def parity(view: Viewpoint, query: Query) -> Verdict:
    chosen, counted, by_number = _tally(view, query.things[0])
    numbers = np.arange(by_number.shape[1])
    holds = (numbers % query.divisor == (1 if query.remainder is None else query.remainder)) & (numbers > 0)
    by_pose = by_number @ holds
    chance = float(view.mean(by_pose))
    number = int((view.mean(by_number) * (holds == (chance >= 0.5))).argmax())
    objects, said = _counted(view, query.things[0], chosen, counted, by_number, number)
    if query.remainder is not None:
        return yes_or_no(chance, view, by_pose, (said, said), objects)
    answer = "odd" if chance >= 0.5 else "even"
    return Verdict(
        answer,
        max(chance, 1 - chance),
        sentence(f"{said}, which is {answer}"),
        objects,
        pose_for(view, by_number[:, number]),
    )


def exists(view: Viewpoint, query: Query) -> Verdict:
    (thing,), room = query.things, view.room
    chosen, fits = view.fit(thing, counting=True)
    there = fits * room.chances[chosen]
    by_pose = there.max(axis=1, initial=0)
    if not chosen:
        return yes_or_no(0, view, by_pose, ("", "I have seen nothing there"), [])
    which, pose = chosen[int(view.mean(there).argmax())], pose_for(view)
    landmark = landmark_of(room, which)
    place = whereabouts(room, which, pose) if pose and view.oriented else landmark[1] if landmark else "in the room"
    found = f"{the(room, which, thing)} {place}" if thing.definite else f"there is {listing(room, [which])} {place}"
    return yes_or_no(
        float(view.mean(by_pose)),
        view,
        by_pose,
        (found, found if thing.definite else "I have seen none there"),
        [which],
    )


def _tally(view: Viewpoint, thing: Thing) -> tuple[list[int], Floats, Floats]:
    """The objects, the chance that each is counted, and (poses, numbers) the chance of each count."""
    chosen, fits = view.fit(thing, counting=True)
    counted = fits * view.room.chances[chosen]
    if thing.way:
        counted *= sigmoid((SETTINGS.count_range - view.gaps(chosen)) / 0.5) * (
            1 - 0.7 * view.room.walled_off(view.poses.positions, chosen)
        )
    order = np.argsort(np.abs(view.mean(counted) - 0.5))
    by_number = np.eye(1, len(chosen) + 1, round(float(view.mean(counted)[order[_MOST_UNSURE:]].round().sum())))
    for column in counted.T[order[:_MOST_UNSURE], :, None]:
        by_number = by_number * (1 - column) + np.roll(by_number, 1, axis=1) * column
    if thing.way or thing.relation:  # People seldom ask how many there are where there are none.
        by_number[:, 0] *= SETTINGS.counted_presupposed
        view.weights = view.weights * by_number.sum(axis=1)
        by_number /= by_number.sum(axis=1, keepdims=True)
    return chosen, counted, by_number


def _counted(
    view: Viewpoint, thing: Thing, chosen: list[int], counted: Floats, by_number: Floats, number: int
) -> tuple[list[int], str]:
    """The objects that make up a count, and a clause that gives it."""
    likeliest = np.argsort(-view.mean(counted * by_number[:, number, None]), kind="stable")[:number]
    objects = sorted(chosen[place] for place in likeliest)
    narrowed = thing.way or thing.relation or thing.room
    what = listing(view.room, objects) if objects else joined([some(name, 0) for name in thing.names])
    what = re.sub(r"^an? ", "one ", what) if number == 1 else what
    return objects, f"I count {what}{' there' if narrowed else ''}"
