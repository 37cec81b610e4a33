"""Distances and sizes. Distances are between nearest points."""

from dataclasses import replace

import numpy as np

from spatioroute.fitted import softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.query import Query, Thing
from spatioroute.reasoning.rules.verdict import (
    Verdict,
    hour_of,
    length,
    name_of,
    offset_of,
    pose_for,
    seen_in_part,
    sentence,
    the,
    yes_or_no,
)
from spatioroute.reasoning.rules.ways import length_of, route
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

_LEEWAY, _SHARE = 0.4, 0.25  # Metres, or a share of the distance, within which two distances are one answer.
_SCANNED = 0.05  # Metres to which a side from a scan is rounded.
_SAME_SIZE = 0.15  # The share within which two objects of one name are the same size.
_UNSEEN = 1.5  # In a comparison, what was seen in part may be this many times as large.
_NARROW_WIDTH = ("bed", "table", "desk", "rug", "bathtub")  # The width of a door or a sofa is its longer side.
_BED_SIZES = {"twin": 1.35, "double": 1.5, "queen": 1.95, "king": np.inf}  # The widest of each, with its bedding.
_ADJECTIVES = {
    "height": "tall",
    "length": "long",
    "longest": "along its longest side",
    "width": "wide",
    "depth": "deep",
}
_COMPARATIVES = {
    "distance": ("nearer", "farther"),
    "volume": ("smaller", "bigger"),
    "height": ("lower", "taller"),
    "length": ("shorter", "longer"),
    "width": ("narrower", "wider"),
}


def distance(view: Viewpoint, query: Query) -> Verdict:
    (thing,), room = query.things, view.room
    chosen, gaps, anchors = _gaps(view, thing, query.origin)
    which = int(np.bincount(gaps.argmin(axis=1), view.weights).argmax())
    metres = _median(gaps[:, which], view.weights)
    agreeing = np.abs(gaps.min(axis=1) - metres) < max(_LEEWAY, _SHARE * metres)
    pose, subject = pose_for(view, agreeing * 1.0), the(room, chosen[which], thing)
    subject = subject.replace("the", "the nearest", 1) if np.isfinite(gaps[0]).sum() > 1 else subject
    objects = [
        chosen[which],
        *([anchors[int(room.gaps_between(anchors, [chosen[which]]).argmin())]] if anchors else []),
    ]
    said = f"{subject} {length(metres, query.unit)} "
    said += f"from the {name_of(room, objects[1], query.origin)}" if anchors else "away"
    if pose and not anchors and room.walled_off(np.array([pose[:2]]), [chosen[which]]).any():
        if query.on_foot and room.plan.has_floor and query.between is None:
            walk = route(view, query)
            return replace(walk, answer=length(length_of(np.array(walk.route)), query.unit))
        said += " in a straight line, behind a wall"
    if pose and view.oriented and not anchors:
        said += f", at {hour_of(offset_of(room, chosen[which], pose)[1])} o'clock"
    return _measured(
        view,
        query,
        gaps.min(axis=1),
        Verdict(length(metres, query.unit), float(view.mean(agreeing)), said, objects, pose),
    )


def size(view: Viewpoint, query: Query) -> Verdict:
    (thing,), room = query.things, view.room
    chosen, meant = view.meant(thing)
    odds = view.mean(meant)
    asked = ("length", "width", "height") if query.extent in ("all", "class") else (query.extent,)
    sides = np.column_stack(
        [_extents(room, chosen, "depth" if side == "width" and len(asked) > 1 else side) for side in asked]
    )
    alike = (np.abs(sides[:, None] - sides) <= _SAME_SIZE * sides + 0.02).all(axis=2) @ odds
    which = int((alike + 0.1 * odds).argmax())
    found = room.objects[chosen[which]]
    shown = np.maximum((sides[which] / _SCANNED).round(), 1) * _SCANNED if found.frames else sides[which]
    answer = " x ".join(length(side, query.unit, 2) for side in shown.tolist())
    hedge = "at least " if found.partial else "about " if found.frames else ""
    adjective = _ADJECTIVES.get(query.extent, "(length, depth and height)")
    said = f"{the(room, chosen[which], thing)} {hedge}{answer} {adjective}"
    if found.partial:
        answer, said = f"at least {answer}", f"{said}, but I have seen only part of it"
    if query.extent == "class":
        answer = next(name for name, widest in _BED_SIZES.items() if sides[which, 1] < widest)
        said = f"{said}: {answer} size"
    # Its true size may be anything above what was seen.
    least, most = query.between or (0, np.inf)
    may_flip = sides[which, 0] < least or sides[which, 0] <= most < np.inf
    if found.partial and (may_flip or (query.extent == "class" and answer != "king")):
        raise seen_in_part(room, chosen[which])
    verdict = Verdict(answer, float(alike[which]), said, [chosen[which]], pose_for(view))
    return _measured(view, query, meant @ sides[:, 0], verdict)


def compare(view: Viewpoint, query: Query) -> Verdict:
    room, columns, objects = view.room, [], []
    for thing in query.things:
        if query.scale == "distance":
            chosen, gaps, _ = _gaps(view, thing, query.origin)
            columns.append(gaps.min(axis=1))
            objects.append(chosen[int(np.bincount(gaps.argmin(axis=1), view.weights).argmax())])
        else:
            chosen, meant = view.meant(thing)
            columns.append(meant @ _extents(room, chosen, query.scale))
            objects.append(chosen[int(view.mean(meant).argmax())])
    if len(set(objects)) < len(objects):
        raise Unmeasurable("ambiguous", "I cannot tell those apart on the map.")
    values = np.column_stack(columns)
    ranked = values / 0.08 if query.scale == "distance" else np.log(values + 1e-3) / 0.04
    votes = softmax(ranked if query.most else -ranked)
    totals = view.mean(votes)
    best, adjective = int(totals.argmax()), _COMPARATIVES[query.scale][query.most]
    if query.scale != "distance":
        for other in set(range(len(objects))) - {best}:
            smaller, larger = (other, best) if query.most else (best, other)
            close = _UNSEEN * view.mean(values[:, smaller]) > view.mean(values[:, larger])
            if close and room.objects[objects[smaller]].partial:
                raise seen_in_part(room, objects[smaller])
    amounts = [length(float(value), digits=1 if query.scale == "distance" else 2) for value in view.mean(values)]
    said = f"{the(room, objects[best], query.things[best])} {adjective}"
    said += "" if query.scale == "volume" else f": {amounts.pop(best)} against {' and '.join(amounts)}"
    if query.polar:
        return yes_or_no(float(totals[0]), view, votes[:, 0], (said, said), objects)
    return Verdict(
        query.things[best].words, float(totals[best]), sentence(said), objects, pose_for(view, votes[:, best])
    )


def _measured(view: Viewpoint, query: Query, metres: Floats, verdict: Verdict) -> Verdict:
    """With its clause as a sentence, or as the ground of a yes or no."""
    if query.between is None:
        return Verdict(verdict.answer, verdict.chance, sentence(verdict.sentence), verdict.objects, verdict.pose)
    by_pose = ((metres >= query.between[0]) & (metres <= query.between[1])) * 1.0
    return yes_or_no(float(view.mean(by_pose)), view, by_pose, (verdict.sentence, verdict.sentence), verdict.objects)


def _gaps(view: Viewpoint, thing: Thing, origin: Thing | None) -> tuple[list[int], Floats, list[int]]:
    """The objects, the gap to each (infinite where it is not meant), and the objects that it is measured from."""
    chosen, likely = _likely(view, thing)
    if origin is None:
        return chosen, np.where(likely, view.gaps(chosen), np.inf), []
    starts, likely_starts = _likely(view, origin)
    anchors = [
        start for start, share in zip(starts, view.mean(likely_starts * 1.0), strict=True) if share > 0.5
    ] or starts
    gaps = np.where(np.equal.outer(anchors, chosen), np.inf, view.room.gaps_between(anchors, chosen)).min(axis=0)
    if not np.isfinite(gaps := np.where(likely, gaps, np.inf)).any(axis=1).all():
        raise Unmeasurable("ambiguous", "Those are the same object.")
    return chosen, gaps, anchors


def _likely(view: Viewpoint, thing: Thing) -> tuple[list[int], Floats]:
    """Whether each object could be meant. A bare name means any that is really there."""
    chosen, meant = view.meant(thing)
    if not thing.described:
        meant = np.broadcast_to(view.room.chances[chosen], meant.shape)
    return chosen, meant >= meant.max(axis=1, keepdims=True) / 2


def _extents(room: ObjectMap, chosen: list[int], which: str) -> Floats:
    sides = np.array([room.objects[number].sides for number in chosen])
    short, long, height = sides[:, :2].min(axis=1), sides[:, :2].max(axis=1), sides[:, 2]
    narrow = np.array([room.names[number].rpartition(" ")[2] in _NARROW_WIDTH for number in chosen])
    extents = {
        "height": height,
        "length": long,
        "depth": short,
        "width": np.where(narrow, short, long),
        "longest": sides.max(axis=1),
        "volume": np.cbrt(np.maximum(sides, 0.15).prod(axis=1)),  # A door is not small for being thin.
    }
    return np.asarray(extents[which])


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)[: max(1, int(np.isfinite(values).sum()))]
    return float(values[order][np.searchsorted(weights[order].cumsum(), weights[order].sum() / 2)])
