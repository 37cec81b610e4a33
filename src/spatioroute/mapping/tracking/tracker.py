"""The one mapper. It takes a frame at a time, so a scan on disk and a robot's camera go the same way."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.mapping.priors import Priors
from spatioroute.mapping.tracking.config import DEFAULT_CONFIG, MapperConfig
from spatioroute.mapping.tracking.evidence import Evidence
from spatioroute.mapping.tracking.tracks import Track, refine_track, score_track, seed_points
from spatioroute.mapping.tracking.views import View
from spatioroute.models.vision.detector import Detections

_LEAST_SEEN = 2  # Of a track's probe, for a view to bear on it.


class Tracker:
    def __init__(self, names: Sequence[str], config: MapperConfig = DEFAULT_CONFIG) -> None:
        self.names, self.config = names, config
        self.priors, self.evidence = Priors(names), Evidence(len(names), config)
        self.tracks: dict[int, Track] = {}
        self._serials = count()

    def add(self, view: View, found: Detections) -> None:
        central, row = self.evidence.add(view, found), len(self.evidence.views) - 1
        touched = [self._updated(track, row) for track in self._shown_in(row)]
        # A doubtful track may lie on the wall behind what was detected, and so must not keep a rival from starting.
        sure = [track for track in touched if track.support >= self.config.seed_score]
        taken = {slot for track in sure for seen_in, slot in track.claims if seen_in == row}
        for slot in central.keys() - taken:
            if self.evidence.scores[row, slot].max() >= self.config.seed_score:
                touched += self._proposed(view, row, slot, central[slot])
        self._settle(touched)

    def vacated_by(self, view: View) -> list[Track]:
        """Return the tracks that are gone: this view, and others since they were seen, measure free space there."""
        if not (tracks := list(self.tracks.values())):
            return []
        empty = view.sight(np.concatenate([track.probe for track in tracks])).vacated.reshape(len(tracks), -1)
        suspects = [track for track, own in zip(tracks, empty, strict=True) if own.mean() > self.config.vacated_share]
        return [track for track in suspects if self._witnesses(track, since=True) + 1 >= self.config.witnesses]

    def appeared(self, track: Track) -> bool:
        """Whether views looked through its place before it was first detected."""
        return self._witnesses(track, since=False) > self.config.witnesses

    def _witnesses(self, track: Track, since: bool) -> int:
        rows = self.evidence.views.facing(track.box.bounds)
        rows = rows[rows > track.last_seen if since else rows < track.rows.min()]
        return int(
            (self.evidence.views.sight(track.probe, rows).vacated.mean(axis=1) > self.config.vacated_share).sum()
        )

    def _shown_in(self, row: int) -> list[Track]:
        if not (tracks := list(self.tracks.values())):
            return []
        seen = self.evidence.views.sight(np.concatenate([track.probe for track in tracks]), np.array([row])).seen
        return [
            track for track, own in zip(tracks, seen.reshape(len(tracks), -1), strict=True) if own.sum() >= _LEAST_SEEN
        ]

    def _updated(self, track: Track, row: int) -> Track:
        track = score_track(track.serial, track.points, self.evidence, self.priors)
        return refine_track(track, self.evidence, self.priors) if row in track.rows else track

    def _proposed(self, view: View, row: int, slot: int, central: Floats) -> list[Track]:
        points, box = self.evidence.clouds[row, slot], self.evidence.boxes[row, slot]
        if len(points := seed_points(view, box, points, central)) < 4:
            return []
        track = score_track(next(self._serials), points, self.evidence, self.priors)
        return [refine_track(track, self.evidence, self.priors) if len(track.rows) > 1 else track]

    def _settle(self, touched: list[Track]) -> None:
        """The strongest claim their detections first. One that lives on another's detections is a repeat of it."""
        claimed: set[tuple[int, int]] = set()
        for track in sorted(touched, key=lambda track: -track.strength):
            repeated = track.view_scores[[claim in claimed for claim in track.claims]].sum() if track.claims else np.inf
            unsupported = track.support < self.config.drop_support * track.views / (track.views + 2)
            if unsupported or repeated > self.config.duplicate_share * track.view_scores.sum():
                self.tracks.pop(track.serial, None)
            else:
                self.tracks[track.serial] = track
                claimed.update(track.claims)
