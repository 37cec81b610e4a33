"""The map of a live scene. Each question first maps the keyframes that have come since the last."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from weakref import proxy

import numpy as np

from spatioroute.geometry.poses import Pose2D
from spatioroute.live.ledger import Ledger, Sighted
from spatioroute.live.scene import LiveScene
from spatioroute.live.snapshot import Snapshot
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.names import VOCABULARY
from spatioroute.mapping.objects import History, Object, ObjectMap
from spatioroute.mapping.requested import further_names, joined
from spatioroute.mapping.tracking.mapper import Mapper
from spatioroute.mapping.tracking.tracks import Track
from spatioroute.models.vision.detector import Detector
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check import Check, check_scan
from spatioroute.threads import holding

_CHECKED = 32  # The scan is checked on its first 1, 2, 4 and so on keyframes, up to this many.


class Memory:
    def __init__(self, live: LiveScene, detector: Callable[[], Detector]) -> None:
        self._live, self._detector, self._lock = proxy(live), detector, threading.Lock()
        self.snapshot = live.snapshot()
        self.found_on_request = {
            entry.found.name for entry in Ledger.model_validate(live.ledger).entries.values()
        } - VOCABULARY
        self._mapper: Mapper | None = None
        self._mapped: list[int] = []  # The numbers of the keyframes that the mapper has had.
        self._checked: tuple[list[int], Check] | None = None
        self._maps: dict[tuple[str, ...], ObjectMap] = {}  # Of the present moment, by its further names.
        self._plan: Callable[[], FloorPlan] | None = None

    def map(self, snapshot: Snapshot, wanted: Iterable[str]) -> tuple[ObjectMap, Snapshot]:
        """The map, and its moment: this one, or a later one if another question has been there first."""
        extra = further_names(self._detector(), wanted)
        with holding(self._lock):
            if snapshot.revision > self.snapshot.revision:
                self.snapshot, self._maps = snapshot, {}
            if extra not in self._maps:
                self._maps[extra] = self._publish(self._caught_up(), extra)
            return self._maps[extra], self.snapshot

    def _caught_up(self) -> Mapper:
        numbers, check = [shot.number for shot in self.snapshot.keyframes], self._check()
        # A late frame, or the forgetting of outdated ones, changes the past.
        if self._mapper is None or numbers[: len(self._mapped)] != self._mapped:
            self._mapper, self._mapped = Mapper(self._detector()), []
        if len(self._mapped) < len(numbers):
            scene, self._plan = self.snapshot.mapped_scene, None
            assert scene.stated is not None
            cameras = check.reread(scene.stated)
            for index in range(len(self._mapped), len(numbers)):
                known = numbers[index] <= self._live.ledger.get("mapped", -1)
                self._mapper.add(scene, cameras, [index], None if known else self._note_departure)
                self._mapped.append(numbers[index])
        return self._mapper

    def _check(self) -> Check:
        count = min(2 ** (len(self.snapshot.keyframes).bit_length() - 1), _CHECKED)
        numbers = [shot.number for shot in self.snapshot.keyframes[:count]]
        if self._checked is None or self._checked[0] != numbers:
            scene = self.snapshot.first_keyframes(count)
            assert scene.stated is not None
            check = check_scan(scene.name, scene.stated, scene.frames)
            if self._checked and self._checked[1].notes != check.notes:  # What was mapped so far was misread.
                self._mapper, self._live.ledger = None, self._misread(self._live.ledger)
            self._checked = numbers, check
        return self._checked[1]

    @staticmethod
    def _misread(ledger: dict[str, object]) -> dict[str, object]:
        """Its ids stay used, but its places mean nothing."""
        entries = Ledger.model_validate(ledger).entries
        spent = {key: entry.model_copy(update={"gone": True, "replaced": True}) for key, entry in entries.items()}
        return Ledger(entries=spent).model_dump(mode="json")

    def _note_departure(self, name: str | None, tracks: Sequence[Track]) -> None:
        """Just before these tracks are dropped."""
        assert self._mapper is not None
        objects = self._sighted(self._mapper, name)
        if serials := objects.keys() & {track.serial for track in tracks}:
            ledger = Ledger.model_validate(self._live.ledger)
            identified = dict(zip(objects, ledger.identify(list(objects.values()), shown=False), strict=True))
            ledger.lose([identified[serial].id for serial in serials])
            self._keep(ledger)

    def _sighted(self, mapper: Mapper, name: str | None) -> dict[int, Sighted]:
        tracker, keyframes, sighted = mapper.tracker_of(name), self.snapshot.keyframes, {}
        for serial, found in mapper.objects(name).items():
            track = tracker.tracks[serial]
            shots = [keyframes[tracker.evidence.views[row].number] for row in (*track.rows, track.last_seen)]
            changes = {
                "last_seen": max(self.snapshot.until[shot.number] for shot in shots),
                "new": tracker.appeared(track),
            }
            sighted[serial] = Sighted(found.model_copy(update=changes), min(shot.time for shot in shots))
        return sighted

    def _publish(self, mapper: Mapper, extra: tuple[str, ...]) -> ObjectMap:
        known, *further = (list(self._sighted(mapper, name).values()) for name in (None, *extra))
        sighted = {own.found: own for some in (known, *further) for own in some}
        kept = joined([own.found for own in known], [own.found for some in further for own in some])
        ledger = Ledger.model_validate(self._live.ledger)
        objects = ledger.identify([sighted[found] for found in kept], shown=True)
        self._keep(ledger)
        self._plan = self._plan or cache(lambda: self._floor(mapper, objects))
        here = self.asker(self.snapshot)
        history = History(
            self.snapshot.shots[-1].time, ledger.gone, frozenset(ledger.entries), here.planar if here else None
        )
        return ObjectMap(objects, self._detector().name, self._plan, self._check().notes, history)

    def _keep(self, ledger: Ledger) -> None:
        ledger.mapped = max([ledger.mapped, *self._mapped])
        self._live.ledger = ledger.model_dump(mode="json")

    def _floor(self, mapper: Mapper, objects: list[Object]) -> FloorPlan:
        with holding(self._lock):
            return mapper.plan(objects)

    def cameras(self, snapshot: Snapshot) -> Cameras:
        """Return the keyframes' cameras on the map."""
        with holding(self._lock):
            if snapshot.revision > self.snapshot.revision:
                self.snapshot, self._maps = snapshot, {}
            assert self.snapshot.mapped_scene.stated is not None
            return self._check().reread(self.snapshot.mapped_scene.stated)

    def asker(self, snapshot: Snapshot) -> Pose2D | None:
        """Return the newest camera on the map, or what was said since. It is None if the pose is lost."""
        if snapshot.stood:
            return snapshot.stood
        if (here := snapshot.here) is None or not np.isfinite(here).all():
            return None
        stated = snapshot.first_keyframes(1).stated
        assert stated is not None and self._checked is not None
        return Pose2D.of_camera(self._checked[1].reread(replace(stated, poses=here[None])).poses[0])
