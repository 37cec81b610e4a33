"""Turns detections in single frames into objects in 3D.

Each detection proposes a few sets of points: what lies in its box, at a few depths. A proposal is
projected into every frame that should have seen it, and earns that frame's score only if a
detection sits where it lands. So a wrong depth, or a false detection, finds little support. The
best-supported proposal becomes an object and claims its detections, and so on down.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from spatioroute.mapping.objects import Object
from spatioroute.mapping.point_cloud import PointCloud
from spatioroute.mapping.shapes import plausibility, usual_sizes
from spatioroute.models.vision.detector import Detections
from spatioroute.scenes.cameras import Floats

Indices = NDArray[np.intp]

FAINT = 0.1  # Weaker detections are ignored.
SEED = 0.25  # Weaker ones may support an object, but not propose one.
ACCEPT = 0.2  # The mean support that makes an object.
_BOXES = 40  # A frame's most.
_OVERLAP = 0.4  # A projection and a box agree above this IoU.
_DEPTHS = (0.1, 0.35, 0.6, 0.85, 0.4)  # Where among a box's depths each proposal sits,
_STRETCHES = (0.5, 0.5, 0.5, 0.5, 1.1)  # and how deep it reaches for its width. The last is a bed seen end on.
_SAMPLE = 160  # Points that stand for a proposal.


@dataclass(frozen=True)
class _Proposal:
    points: Indices
    label: int
    support: float
    total: float
    matches: dict[int, int]  # Frame to box, best first.


def find_objects(cloud: PointCloud, detections: Sequence[Detections], names: Sequence[str]) -> list[Object]:
    return _Matcher(cloud, detections, names).objects()


def overlap(first: Floats, second: Floats, of_first: bool = False) -> Floats:
    """IoU of boxes given as their low corner, then their high one; or the share of the first inside the second."""
    half = first.shape[-1] // 2
    shared = np.minimum(first[..., half:], second[..., half:]) - np.maximum(first[..., :half], second[..., :half])
    common = np.maximum(shared, 0).prod(-1)
    own, other = ((box[..., half:] - box[..., :half]).prod(-1) for box in (first, second))
    return np.asarray(common / np.maximum(own if of_first else own + other - common, 1e-9))


class _Matcher:
    def __init__(self, cloud: PointCloud, detections: Sequence[Detections], names: Sequence[str]) -> None:
        self.cloud, self.names = cloud, names
        self.boxes = np.zeros((len(detections), _BOXES, 4), np.float32)
        self.scores = np.zeros((len(detections), _BOXES, len(names)), np.float32)
        for frame, found in enumerate(detections):
            for slot, (box, scores) in enumerate(_distinct(found)):
                self.boxes[frame, slot], self.scores[frame, slot] = box, scores
        self.sizes = usual_sizes(names)

    def objects(self) -> list[Object]:
        seeds = (self._best_seed(frame, slot) for frame, slot in np.argwhere(self.scores.max(axis=2) >= SEED))
        queue = [(-seed.total, order, seed, False) for order, seed in enumerate(seeds) if seed]
        heapq.heapify(queue)
        kept: list[_Proposal] = []
        unclaimed = self.scores.copy()
        while queue:
            _, order, proposal, grown = heapq.heappop(queue)
            proposal = self._judge(proposal.points)  # Some of its detections may have been claimed since.
            if proposal.support < ACCEPT / 2:
                continue
            if not grown or (queue and proposal.total < -queue[0][0] - 1e-6):
                proposal = proposal if grown else self._grow(proposal)
                heapq.heappush(queue, (-proposal.total, order, proposal, True))
            elif self._convincing(proposal):
                self.scores[list(proposal.matches), list(proposal.matches.values())] = 0
                if not self._is_part(proposal, kept):
                    kept.append(proposal)
        self.scores = unclaimed
        return [self._object(proposal) for proposal in self._joined(kept)]

    def _joined(self, kept: list[_Proposal]) -> list[_Proposal]:
        """Joins two touching objects that are better seen as a third: a "sofa" and a "chair" may be one bed."""
        for first, second in combinations(kept, 2):
            if overlap(self._bounds(first, margin=0.15), self._bounds(second, margin=0.15)) > 0:
                whole = self._judge(np.union1d(first.points, second.points))
                if (
                    whole.label not in (first.label, second.label)
                    and whole.support > (first.support + second.support) / 2
                ):
                    return self._joined(
                        [whole, *(other for other in kept if other is not first and other is not second)]
                    )
        return kept

    def _best_seed(self, frame: int, slot: int) -> _Proposal | None:
        cloud, box = self.cloud, self.boxes[frame, slot]
        within = np.flatnonzero(cloud.visible[frame] & _within(cloud.pixels[frame], box))
        if len(within) < 4:
            return None
        depths = cloud.depths[frame, within]
        proposals = []
        for depth, stretch in zip(np.quantile(depths, _DEPTHS, method="nearest"), _STRETCHES, strict=True):
            reach = max(0.2, stretch * depth * (box[2] - box[0]))
            proposals.append(self._judge(within[np.abs(depths - depth) < reach]))
        return max(proposals, key=lambda proposal: proposal.total)

    def _judge(self, points: Indices) -> _Proposal:
        sample = points[:: len(points) // _SAMPLE + 1]
        pixels, visible = self.cloud.pixels[:, sample], self.cloud.visible[:, sample]
        low = np.where(visible[..., None], pixels, 1).min(axis=1)
        high = np.where(visible[..., None], pixels, 0).max(axis=1)
        expected = np.clip((visible.mean(axis=1) - 0.15) / 0.45, 0, 1) * (high > low).all(axis=1)
        agreement = overlap(np.concatenate([low, high], axis=1)[:, None], self.boxes)
        agreement *= (agreement > _OVERLAP) * (expected[:, None] > 0)
        earned = np.sqrt(agreement)[..., None] * self.scores  # (frames, boxes, names)
        totals = expected @ earned.max(axis=1) * plausibility(self.cloud.points[sample], self.sizes)
        label = int(totals.argmax())
        best = earned[..., label].max(axis=1) * expected
        matches = {int(f): int(earned[f, :, label].argmax()) for f in np.argsort(-best) if best[f] > FAINT / 2}
        support = float(totals[label] / (expected.sum() + 1))
        return _Proposal(points, label, support, float(totals[label]) * support, matches)

    def _grow(self, proposal: _Proposal) -> _Proposal:
        """Takes the nearby points that fall inside nearly all of the matching boxes, which adds the far side."""
        cloud = self.cloud
        for _ in range(3):
            if not proposal.matches:
                break
            own = cloud.points[proposal.points]
            near = np.flatnonzero(_within(cloud.points, np.concatenate([own.min(0) - 0.25, own.max(0) + 0.25])))
            frames = np.array(list(proposal.matches))
            boxes = self.boxes[frames, list(proposal.matches.values())] + np.array([-1, -1, 1, 1]) * 0.005
            inside = cloud.inside[frames[:, None], near]
            hits = _within(cloud.pixels[frames[:, None], near], boxes[:, None]) & inside
            shown = (hits & cloud.visible[frames[:, None], near]).sum(axis=0)
            kept = near[(hits.sum(axis=0) >= 0.8 * inside.sum(axis=0)) & (shown >= max(1, 0.2 * len(frames)))]
            if len(kept) < 4 or (grown := self._judge(kept)).total < proposal.total * 0.9:
                break
            proposal = grown
        return proposal

    def _convincing(self, proposal: _Proposal) -> bool:
        return proposal.support >= ACCEPT and len(proposal.matches) >= min(2, len(self.boxes) // 8 + 1)

    def _is_part(self, proposal: _Proposal, others: Sequence[_Proposal]) -> bool:
        """A chair's back is no second chair, and a refrigerator's door is no door. A TV on a cabinet is still a TV."""
        points = self.cloud.points[proposal.points]
        taken = np.zeros(len(points), bool)
        for other in others:
            if other.label == proposal.label or proposal.support < 0.75 * other.support:
                taken |= _within(points, self._bounds(other, margin=0.05))
        return bool(taken.mean() > 0.55)

    def _bounds(self, proposal: _Proposal, margin: float = 0) -> Floats:
        low, high = np.quantile(self.cloud.points[proposal.points], [0.01, 0.99], axis=0)
        if low[2] < self.cloud.floor + 0.2:  # Its foot went with the floor.
            low[2] = self.cloud.floor
        return np.concatenate([low - margin, high + margin]).round(3)

    def _without_wall(self, points: Indices) -> Indices:
        """The wall behind an object falls inside its boxes too, but it carries on above them. A door is all wall."""
        everything = self.cloud.points
        top = everything[points, 2].max()
        above = everything[(everything[:, 2] > top) & (everything[:, 2] < top + 0.15), :2]
        gaps = np.linalg.norm(everything[points, None, :2] - above[np.newaxis, :: len(above) // 1500 + 1], axis=2)
        clear = points[gaps.min(axis=1, initial=1) > 0.05]
        return clear if len(clear) > len(points) / 4 else points

    def _object(self, proposal: _Proposal) -> Object:
        bounds = self._bounds(replace(proposal, points=self._without_wall(proposal.points))).tolist()
        return Object(
            name=self.names[proposal.label],
            min=bounds[:3],
            max=bounds[3:],
            confidence=round(min(proposal.support * 1.25, 1), 2),
            frames=tuple(self.cloud.frames[frame] for frame in proposal.matches),
        )


def _within(points: Floats, box: Floats) -> NDArray[np.bool_]:
    half = box.shape[-1] // 2
    return np.asarray(((points >= box[..., :half]) & (points <= box[..., half:])).all(axis=-1))


def _distinct(found: Detections) -> list[tuple[Floats, Floats]]:
    """One box for each group that coincides, with the best score that any of them has for each name."""
    best = found.scores.max(axis=1, initial=0)
    order = np.argsort(-best)[: np.count_nonzero(best >= FAINT)]
    boxes, scores = found.boxes[order].clip(0, 1), found.scores[order]
    kept: list[tuple[Floats, Floats]] = []
    while len(boxes) and len(kept) < _BOXES:
        same = overlap(boxes[0], boxes) > 0.65
        same[0] = True
        kept.append((boxes[0], scores[same].max(axis=0)))
        boxes, scores = boxes[~same], scores[~same]
    return kept
