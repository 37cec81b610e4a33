"""Questions that are answered with a thing's name."""

from collections import defaultdict

import numpy as np

from spatioroute.fitted import load_weights, softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.names import ROOMS
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning import relations
from spatioroute.reasoning.colors import WEIGHTS
from spatioroute.reasoning.placing import class_of, wrap
from spatioroute.reasoning.query import Query, Thing
from spatioroute.reasoning.rules.verdict import (
    Verdict,
    listing,
    name_of,
    offset_of,
    pose_for,
    sentence,
    the,
    whereabouts,
    yes_or_no,
)
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

_MOST_CANDIDATES = 40  # The objects that fit best are ranked.
_MOST_LISTED = 8
_FITS = 0.5  # From this, an object counts as fitting a description.
_SURELY_FITS = 0.6  # From this it is a right answer, though people might name another.
_LANDMARK_SIZE = 0.4  # Metres. A smaller thing is no landmark.


def identify(view: Viewpoint, query: Query) -> Verdict:
    """Of all that fit, the one that people would name. training/answers.py fits how they choose."""
    (thing,), room = query.things, view.room
    chosen, fits, features = ranking_features(view, thing)
    weights = load_weights(WEIGHTS)["related" if thing.relation and thing.relation.anchors else "directed"]
    votes = softmax(features @ weights)
    fitting = fits.max(axis=1, initial=0)
    view.weights = view.weights * (fitting + 0.05)
    view.fitting = min(view.fitting, float(view.mean(fitting)))
    by_name: dict[str, float] = defaultdict(float)
    for number, share in zip(chosen, view.mean(votes).tolist(), strict=True):
        by_name[name_of(room, number)] += share
    name = max(by_name, key=by_name.__getitem__)
    order = np.argsort(-view.mean(votes) - [name_of(room, number) == name for number in chosen])
    which, pose = chosen[order[0]], pose_for(view, votes[:, order[0]])
    also = [chosen[n] for n in order[1:] if view.mean(fits)[n] > _FITS][: _MOST_LISTED - 1]
    if pose and view.oriented and not thing.occupied:
        said = f"{sentence(f'{the(room, which)} {whereabouts(room, which, pose)}')}"
        said += f" There {'is' if len(also) == 1 else 'are'} also {listing(room, also)}." if also else ""
    else:
        said = f"I have seen {listing(room, [which, *also])} there."
    return Verdict(name, by_name[name], said, [which, *also], pose, settled=view.mean(fits)[order[0]] > _SURELY_FITS)


def ranking_features(view: Viewpoint, thing: Thing) -> tuple[list[int], Floats, Floats]:
    """The objects, how well each fits the words, and (poses, objects, features) what else draws people to one."""
    room, weights = view.room, load_weights(WEIGHTS)
    chosen, fits = view.fit(thing)
    kept = np.argsort(-view.mean(fits), kind="stable")[:_MOST_CANDIDATES]
    if not (chosen := [chosen[n] for n in kept]):
        raise Unmeasurable("not_found", "I have seen nothing there.")
    fits, sides = fits[:, kept], (room.high - room.low)[chosen]
    gaps, miss, twin = np.zeros_like(fits), np.zeros_like(fits), np.zeros(len(chosen))
    if thing.relation and thing.relation.anchors and not relations.SURFACES & set(thing.relation.anchors[0].names):
        anchors, meant = view.meant(thing.relation.anchors[0])
        gaps = meant @ room.gaps_between(anchors, chosen)
        miss = meant @ np.linalg.norm(room.centres[anchors, None, :2] - room.centres[chosen, :2], axis=2)
        twin = np.array([room.names[number] in {room.names[a] for a in anchors} for number in chosen], float)
    elif thing.way or thing.occupied or thing.order is not None or (thing.relation and view.placed):
        gaps = view.gaps(chosen)
    if way := thing.way:
        miss = np.maximum(np.abs(wrap(view.bearings(chosen) - way.angle)) - view.girths(chosen), 0) / 30
    if thing.order is not None or thing.bulk:  # These ask for one end of a scale, whatever people would notice.
        key = thing.bulk * np.log(sides.prod(axis=1) + 1e-4) if thing.bulk else gaps * (1 if thing.order == -1 else -1)
        fits = fits * np.exp(
            8 * (key - np.where(fits > _FITS / 2, key, -np.inf).max(axis=1, keepdims=True, initial=-1e3)).clip(-9, 0)
        )
    columns = (
        np.log(fits + 1e-3),
        np.log(gaps + 0.3),
        np.minimum(miss, 3),
        np.log(np.sort(sides, axis=1)[:, 1:].prod(axis=1) + 0.01),
        np.minimum(room.low[chosen, 2] - room.floor, 2),
        np.log(room.chances[chosen] + 1e-3),
        weights["salience"][[class_of(room.names[number], weights.index) for number in chosen]],
        twin,
        np.array([room.names[number] in view.mentioned for number in chosen], float),
    )
    return chosen, fits, np.stack(np.broadcast_arrays(*columns), axis=-1)


def landmark(view: Viewpoint, query: Query) -> Verdict:
    (thing,), room = query.things, view.room
    chosen, meant = view.meant(thing)
    odds = view.mean(meant)
    order = np.argsort(-odds, kind="stable")[:3]
    places = [landmark_of(room, chosen[number]) for number in order]
    if places[0] is None:
        raise Unmeasurable("no_position", "Nothing stands near it. Tell me where you are, and I can point the way.")
    which, said = chosen[order[0]], f"{the(room, chosen[order[0]], thing)} {places[0][1]}"
    pose = view.poses.likeliest(view.weights)[0] if view.oriented else None
    said = sentence(f"{said}, {whereabouts(room, which, pose)}" if pose else said)
    others = [place[1] for place in places[1:] if place and place != places[0]]
    said += f" Another is {others[0]}." if others else ""
    chance = sum(float(odds[number]) for number, place in zip(order, places, strict=True) if place == places[0])
    return Verdict(name_of(room, places[0][0]), chance, said, [which, places[0][0]], pose, settled=True)


def landmark_of(room: ObjectMap, number: int) -> tuple[int, str] | None:
    """The object by which to find another, and a phrase such as "on the table"."""
    sides = (room.high - room.low).max(axis=1)
    others = [
        n
        for n in room.things
        if room.names[n] != room.names[number] and sides[n] > _LANDMARK_SIZE and room.chances[n] > 0.5
    ]
    if not others:
        return None
    gaps = room.gaps_between(others, [number])[:, 0]
    for link in ("on", "under", "above"):
        fits = relations.related(room, link, others, [number])[:, 0] * (sides[others] > sides[number] / 2) / (1 + gaps)
        if fits.max() > _FITS:
            return (anchor := others[int(fits.argmax())]), f"{link} the {name_of(room, anchor)}"
    nearest = int((gaps - 0.15 * np.minimum(sides[others], 2)).argmin())
    how = "next to" if gaps[nearest] < 0.6 else f"{gaps[nearest]:.1f} m from"
    return others[nearest], f"{how} the {name_of(room, others[nearest])}"


def position(view: Viewpoint, query: Query) -> Verdict:
    room = view.room
    if query.of_room:
        return _which_room(view, query)
    pose, share = view.poses.likeliest()
    if not (large := [n for n in room.things if (room.high - room.low)[n].max() > _LANDMARK_SIZE] or room.things):
        raise Unmeasurable("not_found", "The map has nothing to place you by.")
    offsets = np.array([offset_of(room, number, pose) for number in large])
    by = large[int((offsets[:, 0] + 1 - room.chances[large]).argmin())]
    said, objects = f"you are by the {name_of(room, by)}", [by]
    misses = np.abs(offsets[:, 1]) + 3 * offsets[:, 0] + 1000 * (offsets[:, 0] == 0)
    if view.oriented and abs(offsets[misses.argmin(), 1]) < 30:
        objects.append(large[int(misses.argmin())])
        said += ", facing it" if objects[1] == by else f", facing the {name_of(room, objects[1])}"
    return Verdict(name_of(room, by), share, sentence(said), objects, pose, settled=True)


def _which_room(view: Viewpoint, query: Query) -> Verdict:
    """By the fittings around the asker or, if they are not placed, by those of the whole map."""
    room, scores = view.room, {}
    for kind, signs in ROOMS.items():
        found = [numbers for name in signs if (numbers := room.named(name))]
        near = [
            np.exp(-view.gaps(numbers).min(axis=1) / 1.5) if view.placed else np.full(len(view.weights), 0.4)
            for numbers in found
        ]
        scores[kind] = np.sum(near, axis=0) + np.zeros(len(view.weights))
    votes = softmax(6 * np.column_stack([*scores.values(), np.full(len(view.weights), 0.35)]))[:, :-1]
    totals = dict(zip(ROOMS, view.mean(votes).tolist(), strict=True))
    best = max(query.choices if len(query.choices) > 1 else totals, key=totals.__getitem__)
    said = f"this looks like {'an' if best == 'office' else 'a'} {best}"
    if query.polar:
        by_pose = votes[:, list(ROOMS).index(query.choices[0])]
        return yes_or_no(
            totals[query.choices[0]], view, by_pose, (said, said if totals[best] > _FITS else "I see no sign of it"), []
        )
    return Verdict(best, totals[best], sentence(said), [], pose_for(view))
