"""Names tracks, from the detector's scores, what usual rooms are like, and how each one looks to the matcher."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spatioroute.fitted import sigmoid, softmax
from spatioroute.geometry import Floats
from spatioroute.geometry.bounds import gaps
from spatioroute.mapping.names import Match, kinds, match
from spatioroute.mapping.objects import LEAST_FIT
from spatioroute.mapping.priors import NEAR, Priors, list_checked_names
from spatioroute.mapping.tracking.tracker import Tracker
from spatioroute.mapping.tracking.tracks import Track
from spatioroute.models.vision.matcher import Matcher

_UNSCORED = 0.1  # The share of its best score that the detector is taken to give any name.
_ASKED_ALONE = 0.4  # The same for other names, where it was asked for one alone, and so compared none.
_PLAINER = 2.5  # Another name must be this many times as likely as a sought one, to be the first.
# The weights of `Naming.features`, without the matcher and with it, from a logistic fit on the tuning scans.
UNCHECKED_WEIGHTS = (2.6, 1.0, 0.55, 1.25, 0)
CHECKED_WEIGHTS = (1.6, 1.35, 0.45, 0.95, 0.5)


@dataclass(frozen=True)
class Naming:
    name: str
    others: tuple[tuple[str, float], ...]  # As `Object.other_names`.
    features: Floats
    checked: bool

    @property
    def confidence(self) -> float:
        """The probability that the track is a real object of this name."""
        return float(sigmoid(self.features @ (CHECKED_WEIGHTS if self.checked else UNCHECKED_WEIGHTS)))


class Vocabulary:
    """The names that tracks may be given. `detected` are those that the detector scored."""

    def __init__(self, detected: tuple[str, ...], checked: bool) -> None:
        further = [name for name in detected if name not in list_checked_names()]
        self.names = (*list_checked_names(), *further) if checked else detected
        self.priors = Priors(self.names)
        levels = np.array([[match(name, other) for other in detected] for name in self.names])
        self.detected = (levels == Match.SAME).any(axis=1)
        # (names, detected): a name that the detector was not asked for takes the score of its wider kinds.
        self.scored_by = np.where(self.detected[:, None], levels == Match.SAME, levels == Match.WIDER)
        # (names, names): whether people would call a thing of the second name by the first.
        self.covers = np.array([[match(name, other) >= Match.NARROWER for other in self.names] for name in self.names])
        self.akin = np.array([[_are_akin(name, other) for other in self.names] for name in self.names])


def _are_akin(first: str, second: str) -> bool:
    """Return whether two names may both be right for one thing, as "armchair" and "office chair" may."""
    shared = ({first, *kinds(first)} & {second, *kinds(second)}) - {"furniture", "appliance", "machine", "seat"}
    return bool(shared) or match(first, second) >= Match.WIDER


_build_vocabulary = lru_cache(maxsize=32)(Vocabulary)


def name_tracks(
    tracks: Sequence[Track], tracker: Tracker, looks: Floats | None = None, matcher: Matcher | None = None
) -> list[Naming]:
    """Return each track's naming. `looks` are (tracks, width) vectors from the matcher, if it checked them."""
    config, checked = tracker.config, matcher is not None and looks is not None
    vocabulary = _build_vocabulary(tuple(tracker.names), checked)
    names, priors, floor = vocabulary.names, vocabulary.priors, tracker.evidence.floor
    seen = np.zeros((len(tracks), len(names)))
    if matcher and looks is not None:
        usual = list_checked_names()  # These are embedded once, whatever else is asked for.
        seen = np.hstack([matcher.score(looks, some) for some in (usual, names[len(usual) :]) if some])
    namings, neighbours = [], _score_neighbours(tracks, tracker, vocabulary)
    for track, own_seen, own_neighbours in zip(tracks, seen, neighbours, strict=True):
        relative = (vocabulary.scored_by * track.name_scores).max(axis=1) / track.name_scores.max()
        relative = np.where(
            vocabulary.scored_by.any(axis=1), relative, config.unsought_score * (len(tracker.names) > 1)
        )
        scores = config.detector_weight * np.log(relative + (_UNSCORED if len(tracker.names) > 1 else _ASKED_ALONE))
        scores += config.neighbour_prior * own_neighbours
        if checked:
            likeness = priors.likeness(track.box.sides, 0 if floor is None else track.box.low[2] - floor)
            scores += config.look_weight * own_seen + config.size_prior * np.log(likeness + 0.02)
            scores += config.checked_frequency_prior * np.log(priors.counts)
        namings.append(_choose_name(track, vocabulary, softmax(scores), own_seen if checked else None))
    return namings


def _score_neighbours(tracks: Sequence[Track], tracker: Tracker, vocabulary: Vocabulary) -> Floats:
    """Return the (tracks, names) log odds from what stands near each. By a stove, a toilet is unlikely."""
    bounds = np.reshape([track.box.bounds for track in tracks], (-1, 6))
    supports = np.array([track.support for track in tracks])
    near = (gaps(bounds, bounds) < NEAR) * np.minimum(supports, 1) * (supports >= tracker.config.accept_support)
    np.fill_diagonal(near, 0)
    around = np.zeros((len(vocabulary.names), len(tracks)))
    np.maximum.at(around, [vocabulary.names.index(tracker.names[track.label]) for track in tracks], near.T)
    return np.asarray((vocabulary.priors.neighbours @ around / np.maximum(around.sum(axis=0), 1) ** 0.5).T)


def _choose_name(track: Track, vocabulary: Vocabulary, shares: Floats, seen: Floats | None) -> Naming:
    """Names that are akin share their votes, so that many kinds of chair do not lose to one of table."""
    akin_shares = vocabulary.akin @ shares
    best = int((shares * akin_shares * np.where(vocabulary.detected, _PLAINER, 1)).argmax())
    fits = vocabulary.covers @ shares / akin_shares[best]
    fits = np.minimum(np.where(vocabulary.akin[best], np.sqrt(fits), fits), 1)
    others = [
        (vocabulary.names[index], round(float(fits[index]), 2))
        for index in np.argsort(-fits, kind="stable")
        if fits[index] >= LEAST_FIT and not vocabulary.covers[index, best]
    ]
    agreed = 0 if seen is None else np.log(softmax(seen) @ vocabulary.akin[best] + 0.02) + 1
    features = [1, np.log(track.support * 2), np.log(len(track.rows) / 10), np.log(akin_shares[best]), agreed]
    return Naming(vocabulary.names[best], tuple(others), np.array(features), seen is not None)
