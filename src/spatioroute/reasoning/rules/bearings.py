"""Questions from where the asker stands and faces."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from spatioroute.fitted import sigmoid, softmax
from spatioroute.geometry import Floats
from spatioroute.reasoning.placing import COUNT, Poses, wrap
from spatioroute.reasoning.query import Query, Thing, Way
from spatioroute.reasoning.rules.naming import landmark, landmark_of
from spatioroute.reasoning.rules.verdict import (
    Verdict,
    length,
    name_of,
    pose_for,
    sentence,
    the,
    whereabouts,
    yes_or_no,
)
from spatioroute.reasoning.settings import SETTINGS
from spatioroute.reasoning.viewpoint import Viewpoint

_FOUR_WAYS = (("forward", Way(0)), ("left", Way(90)), ("right", Way(-90)), ("backward", Way(180)))
_HOURS = tuple((f"{hour} o'clock", Way(-30.0 * hour, "clock")) for hour in range(1, 13))
_CHOICE_BLUR = 6  # Degrees over which one direction gives way to the next.
_SETTLED = 0.75  # How closely the bearings from all poses must point one way, for a close call to be answered.
_WORTH_NAMING = 0.2  # The chance of a second direction, or a second object, that a sentence mentions.


def direction(view: Viewpoint, query: Query) -> Verdict:
    (thing,), ways = query.things, _completed(query.ways)
    chosen, meant = view.meant(thing)
    if query.origin:
        return _beside(view, query, chosen, meant)
    bearings, angles = view.bearings(chosen), np.array([way.angle for _, way in ways])
    off = np.abs(wrap(bearings[..., None] - angles))
    favour = SETTINGS.sides_over_ends * 2 * (np.abs(angles) == 90) * (not query.ways)
    votes = meant[..., None] * softmax((favour - off) / _CHOICE_BLUR)
    totals = view.mean(votes.sum(axis=1))
    best = int(totals.argmax())
    which = int(view.mean(votes[..., best]).argmax())
    pose = pose_for(view, votes[:, which, best])
    assert pose is not None
    said = sentence(f"{the(view.room, chosen[which], thing)} {whereabouts(view.room, chosen[which], pose, query.unit)}")
    others = [n for n in np.argsort(-view.mean(meant))[:2] if n != which and view.mean(meant)[n] > _WORTH_NAMING / 2]
    own = view.mean(votes[:, which]) / view.mean(meant)[which]
    if len(ways) > 1 and (runner_up := int(np.argsort(own)[-2])) != best and own[runner_up] > _WORTH_NAMING:
        said += f" That is a close call between {ways[best][0]} and {ways[runner_up][0]}."
    if others:
        said += f" Another is {whereabouts(view.room, chosen[others[0]], pose, query.unit)}."
    settled = abs(view.mean(np.exp(1j * np.radians(bearings[:, which])))) > _SETTLED and own.sum() > 0.5
    return Verdict(ways[best][0], float(totals[best]), said, [chosen[which]], pose, bool(settled))


def _completed(ways: tuple[tuple[str, Way], ...]) -> tuple[tuple[str, Way], ...]:
    """Opposite choices cover every direction. "On my right or behind me" leaves out some, which may be the answer."""
    if any(abs(wrap(first.angle - second.angle)) == 180 for (_, first), (_, second) in combinations(ways, 2)):
        return ways
    return (
        *ways,
        *(other for other in _FOUR_WAYS if all(abs(wrap(other[1].angle - way.angle)) >= 90 for _, way in ways)),
    )


def _beside(view: Viewpoint, query: Query, chosen: list[int], meant: Floats) -> Verdict:
    """Whether it is to the left or right of another thing, as the asker sees them."""
    assert query.origin is not None
    anchor, ways = view.likeliest(query.origin), query.ways or _FOUR_WAYS[1:3]
    seen = view.seen_from([anchor], chosen, by_clock=False)[:, 0]
    off = np.abs(wrap(seen[..., None] - (180 - np.array([way.angle for _, way in ways]))))
    votes = meant[..., None] * softmax(-off / _CHOICE_BLUR)
    totals = view.mean(votes.sum(axis=1))
    best = int(totals.argmax())
    which, side = chosen[int(view.mean(votes[..., best]).argmax())], ways[best][0]
    where = (
        f"to the {side} of" if abs(ways[best][1].angle) % 180 else "behind" if ways[best][1].angle else "in front of"
    )
    said = sentence(f"{the(view.room, which, query.things[0])} {where} the {name_of(view.room, anchor, query.origin)}")
    return Verdict(side, float(totals[best]), said, [which, anchor], pose_for(view, votes[..., best].sum(axis=1)))


def clock(view: Viewpoint, query: Query) -> Verdict:
    return direction(view, replace(query, ways=_HOURS))


def where(view: Viewpoint, query: Query) -> Verdict:
    if not view.oriented and not query.ways and not query.origin:
        return landmark(view, query)
    verdict = direction(view, query)
    place = landmark_of(view.room, verdict.objects[0])
    return replace(verdict, sentence=f"{verdict.sentence} It is {place[1]}.") if place and not query.origin else verdict


def visible(view: Viewpoint, query: Query) -> Verdict:
    (thing,) = query.things
    if query.origin:  # From another place, facing any way.
        view = _standing_at(view, query.origin)
    chosen, fits = _any_of(view, thing)
    ahead: Floats | float = 1
    if not query.origin:
        off = np.abs(view.bearings(chosen)) - view.girths(chosen)
        ahead = sigmoid(((SETTINGS.view_turning if query.turn else SETTINGS.view) - off) / SETTINGS.blur)
    seen = fits * ahead * (1 - view.room.walled_off(view.poses.positions, chosen))
    by_pose, which = seen.max(axis=1), chosen[int(view.mean(seen + 1e-3 * fits).argmax())]
    pose, subject = pose_for(view), the(view.room, which, thing)
    assert pose is not None
    walled = view.room.walled_off(np.array([pose[:2]]), [which])[0, 0] > 0.5
    place = "in plain sight from there" if query.origin else whereabouts(view.room, which, pose)
    said = (f"{subject} {place}", f"{subject} {'behind a wall' if walled else place}")
    return yes_or_no(float(view.mean(by_pose)), view, by_pose, said, [which])


def reach(view: Viewpoint, query: Query) -> Verdict:
    (thing,), room = query.things, view.room
    chosen, fits = _any_of(view, thing)
    rise = room.low[chosen, 2] - room.floor
    low_enough = sigmoid((SETTINGS.reach_up - rise) / 0.08)
    if query.origin:
        anchors, odds = view.meant(query.origin)
        gaps: Floats = odds @ room.gaps_between(anchors, chosen)
    else:  # What hangs from the ceiling is out of reach from anywhere.
        gaps = view.gaps(chosen) if low_enough.max() > 0.1 or view.placed else np.zeros_like(fits)
    reached = (
        fits
        * low_enough
        * sigmoid((SETTINGS.reach - gaps) / 0.12)
        * (1 - room.walled_off(view.used.positions, chosen) if view.used else 1)
    )
    by_pose, which = reached.max(axis=1), int(view.mean(reached + 1e-3 * fits / (1 + gaps)).argmax())
    subject, away = the(room, chosen[which], thing), length(float(view.mean(gaps[:, which])))
    too_far = f"{length(float(rise[which]))} above the floor" if low_enough[which] < 0.5 else f"{away} away"
    return yes_or_no(
        float(view.mean(by_pose)), view, by_pose, (f"{subject} {away} away", f"{subject} {too_far}"), [chosen[which]]
    )


def _any_of(view: Viewpoint, thing: Thing) -> tuple[list[int], Floats]:
    """For "can I see a chair", any chair will do. "The chair on my left" is one chair."""
    if not (thing.described or thing.unchecked):
        chosen, odds = view.candidates(thing)
        return chosen, np.tile(odds * view.room.chances[chosen] / view.room.chances[chosen].max(), (COUNT, 1))
    chosen, meant = view.meant(thing)
    return chosen, meant / meant.max(axis=1, keepdims=True)


def _standing_at(view: Viewpoint, place: Thing) -> Viewpoint:
    x, y, _ = view.room.centres[view.likeliest(place)].tolist()
    return Viewpoint(view.room, lambda: Poses.at((x, y, 0), metres=0.2), fitting=view.fitting)
