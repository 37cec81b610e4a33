"""Keeps the map of a live scene up to date. Each question first maps the keyframes that have come since the last."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from weakref import proxy

import numpy as np

from spatioroute.errors import SetupError
from spatioroute.geometry.poses import Pose2D
from spatioroute.live import snapshot as snapshots
from spatioroute.live.frames import to_scene
from spatioroute.live.identities import Observed
from spatioroute.live.jumps import Jumps
from spatioroute.live.scene import LiveScene
from spatioroute.live.snapshot import Snapshot
from spatioroute.mapping.checking import UNCHECKED
from spatioroute.mapping.floor.plan import FloorPlan
from spatioroute.mapping.names import VOCABULARY
from spatioroute.mapping.object_map import History, ObjectMap, Survey
from spatioroute.mapping.objects import Object
from spatioroute.mapping.requested import Request, join_found, list_sought, name_by_look
from spatioroute.mapping.tracking.config import DEFAULT_CONFIG, MapperConfig
from spatioroute.mapping.tracking.mapper import Mapper
from spatioroute.mapping.tracking.tracks import Track
from spatioroute.models.vision.detector import Detector
from spatioroute.models.vision.matcher import Matcher
from spatioroute.scenes.cameras import Cameras
from spatioroute.scenes.check import Check, check_scan
from spatioroute.threads import holding

_CHECKED = 32  # The scan is checked on its first 1, 2, 4 and so on keyframes, up to this many.
_MISREAD = 0.3  # Metres by which a new reading of the scan must shift the map, for the old one to be worthless.
_STOREY = 2.0  # Metres of the camera's height.


class LiveTracker:
    """Maps one live scene with one detector. It owns the ids, and leaves its state with the scene to be saved."""

    def __init__(
        self,
        live: LiveScene,
        detector: Callable[[], Detector],
        config: MapperConfig = DEFAULT_CONFIG,
        matcher: Matcher | None = None,
    ) -> None:
        self._live, self._detector, self._config = proxy(live), detector, config
        self._matcher, self._unchecked = matcher, ""  # The second is a note, once the matcher has failed to load.
        self._lock: threading.Lock = live.tracking  # Two agents may map one scene, and they share its ids.
        self._snapshot, self._state = live.snapshot(), live.tracker_state
        self.found_on_request = {entry.found.name for entry in self._state.identities.entries.values()} - VOCABULARY
        self._check: Check | None = None
        self._checked: list[int] = []  # The numbers of the keyframes that it was made on.
        self._waiting: list[int] = []  # The numbers of the newest keyframes, if they may follow a jump.
        self._maps: dict[Hashable, ObjectMap] = {}  # The maps of this snapshot, by their further names.
        self._restart()

    def map(self, snapshot: Snapshot, request: Request) -> tuple[ObjectMap, Snapshot]:
        """Return the map, and the snapshot that it shows: this one, or a later one that has been mapped already.

        Its objects are always checked, since one that was renamed later would lose its id.
        """
        extra = request.further_names(self._detector()), request.unusual
        with holding(self._lock):
            if snapshot.revision > self._snapshot.revision:
                self._snapshot, self._maps = snapshot, {}
            if extra not in self._maps:
                if self._live.tracker_state.jumps.found != self._state.jumps.found:  # Another agent has moved the map.
                    self._restart()
                self._state = self._live.tracker_state.model_copy(deep=True)
                try:
                    self._maps[extra] = self._describe(self._update(), *extra)
                finally:  # Even if it was cancelled, the mapper has dropped the tracks that are recorded as gone.
                    self._live.tracker_state = self._state
            return self._maps[extra], self._snapshot

    def cameras(self, snapshot: Snapshot) -> Cameras:
        """Return the keyframes' cameras on the map, with the convention of the scene's own poses."""
        _, snapshot = self.map(snapshot, Request())
        return self._state.jumps.correct(self._read(snapshot), [frame.number for frame in snapshot.keyframes])

    def asker(self, snapshot: Snapshot) -> Pose2D | None:
        """Return the asker of a snapshot that has been mapped, or None if its pose is lost."""
        if snapshot.stood or snapshot.here is None or not np.isfinite(snapshot.here).all():
            return snapshot.stood
        first = to_scene(snapshot.keyframes[:1], snapshot.rig, snapshot.name).stated
        assert first is not None and self._check is not None
        return Pose2D.of_camera(self._check.reread(replace(first, poses=snapshot.here[None])).poses[0])

    def _restart(self) -> None:
        """Forget the tracks, so that every keyframe is mapped again. Its detections are still in the cache."""
        self._mapper: Mapper | None = None
        self._mapped: list[tuple[int, int]] = []  # The index and number of each keyframe that the mapper has had.
        self._ids: dict[Hashable, str] = {}  # The id of each track, by its search's name and its serial.
        self._plan: Callable[[], FloorPlan] | None = None

    def _update(self) -> Mapper:
        """Check the new keyframes, give them to the mapper, and return it."""
        state, numbers = self._state, [frame.number for frame in self._snapshot.keyframes]
        self._check_scan()
        usable = [pair for pair in enumerate(numbers) if pair[1] not in state.jumps.left_out]
        if self._mapper and usable == self._mapped:
            return self._mapper

        cameras, known = self._read(self._snapshot), len(state.jumps.found)
        self._waiting = state.jumps.review(cameras, self._snapshot)
        for jump in state.jumps.found[known:]:
            if jump.motion:
                state.identities.move_world(np.array(jump.motion))
                self._restart()
        cameras = state.jumps.correct(cameras, numbers)
        usable = [pair for pair in usable if pair[1] not in {*state.jumps.left_out, *self._waiting}]
        if usable[: len(self._mapped)] != self._mapped:  # A late frame, or forgetting outdated ones, changes the past.
            self._restart()
        mapper = self._mapper = self._mapper or Mapper(self._detector(), self._config)
        recorded = state.mapped
        for index, number in usable[len(self._mapped) :]:
            on_departure = partial(self._record_departure, mapper) if number > recorded else None
            mapper.add(self._snapshot.mapped_scene, cameras, [index], on_departure)
            self._mapped.append((index, number))
            self._plan, state.mapped = None, max(state.mapped, number)
        return mapper

    def _check_scan(self) -> None:
        """Find how the poses and depth are to be read. More frames may overturn what fewer suggested."""
        keyframes = self._snapshot.keyframes
        keyframes = keyframes[: min(2 ** (len(keyframes).bit_length() - 1), _CHECKED)]
        if (numbers := [frame.number for frame in keyframes]) == self._checked:
            return
        scene = to_scene(keyframes, self._snapshot.rig, self._snapshot.name)
        assert scene.stated is not None
        check = check_scan(scene.name, scene.stated, scene.frames)
        if self._check:
            before, after = (own.reread(scene.stated).points(0, about=100) for own in (self._check, check))
            if (shift := np.abs(after - before).max()) > 1e-3:
                self._restart()
            if shift > _MISREAD:
                self._state.identities.retire_all()
                self._state.jumps, self._state.mapped = Jumps(), -1
        self._check, self._checked = check, numbers

    def _read(self, snapshot: Snapshot) -> Cameras:
        assert self._check is not None and snapshot.mapped_scene.stated is not None
        return self._check.reread(snapshot.mapped_scene.stated)

    def _list_objects(self, mapper: Mapper, name: str | None) -> dict[int, Object]:
        try:
            return mapper.objects(name, self._matcher)
        except SetupError as error:
            if self._matcher is None:
                raise
            self._matcher, self._unchecked = None, UNCHECKED.format(error)
            return mapper.objects(name)

    def _observe(self, mapper: Mapper, name: str | None) -> dict[Hashable, Observed]:
        """Return the objects of the usual search, or of that for one further name, with their times."""
        tracker, snapshot = mapper.tracker_of(name), self._snapshot
        observed: dict[Hashable, Observed] = {}
        for serial, found in self._list_objects(mapper, name).items():
            track = tracker.tracks[serial]
            frames = [snapshot.keyframes[tracker.evidence.views[row].number] for row in (*track.rows, track.last_seen)]
            last_seen = max(snapshot.until[frame.number] for frame in frames)
            timed = found.model_copy(
                update={"last_seen": last_seen, "new": tracker.appeared(track), "requested": bool(name)}
            )
            observed[name, serial] = Observed(timed, min(frame.time for frame in frames))
        return observed

    def _identify(self, observed: Mapping[Hashable, Observed]) -> dict[Hashable, str]:
        ids = self._state.identities.assign(observed, self._ids)
        taken = set(ids.values())
        self._ids = {track: own for track, own in self._ids.items() if own not in taken} | ids
        return ids

    def _record_departure(self, mapper: Mapper, name: str | None, tracks: Sequence[Track]) -> None:
        """Mark the objects of these tracks as gone. The mapper calls this just before it drops them."""
        observed = self._observe(mapper, name)
        if leaving := observed.keys() & {(name, track.serial) for track in tracks}:
            ids = self._identify(observed)
            for track in leaving:
                self._state.identities.entries[ids[track]].gone = True

    def _describe(self, mapper: Mapper, extra: tuple[str, ...], unusual: tuple[str, ...]) -> ObjectMap:
        usual = self._observe(mapper, None)
        further = {track: own for name in extra for track, own in self._observe(mapper, name).items()}
        joined = join_found([own.found for own in usual.values()], [own.found for own in further.values()])
        pairs = zip((usual | further).items(), joined, strict=True)
        observed = {track: own._replace(found=found) for (track, own), found in pairs if found}
        ids, identities = self._identify(observed), self._state.identities
        entries = [identities.entries[ids[track]] for track in observed]
        for entry in entries:
            entry.shown = True
        objects, asker = [entry.found for entry in entries], self.asker(self._snapshot)
        self._plan = self._plan or cache(partial(self._floor_plan, mapper, objects))
        now, here = self._snapshot.frames[-1].time, asker.planar if asker else None
        history = History(now, identities.gone, frozenset(identities.entries), here)
        detector, named = self._detector(), name_by_look(objects, unusual, self._matcher) if self._matcher else objects
        survey = Survey.of(objects, list_sought(detector, extra, checked=bool(self._matcher)))
        return ObjectMap(named, detector.name, self._plan, self._notes(mapper), history, survey=survey)

    def _floor_plan(self, mapper: Mapper, objects: list[Object]) -> FloorPlan:
        with holding(self._lock):
            return mapper.plan(objects)

    def _notes(self, mapper: Mapper) -> list[str]:
        assert self._check is not None
        notes = [*self._check.notes, *self._state.jumps.notes(len(self._waiting)), *filter(None, [self._unchecked])]
        if dropped := self._snapshot.dropped:
            notes.append(
                f"A live scene maps at most {snapshots.MAX_VIEWS:,} views, so frames of new ground ({dropped:,}) are "
                "not on the map. Start another scene for what lies beyond."
            )
        views = mapper.tracker_of().evidence.views
        if (rise := np.ptp([views[row].pose[2, 3] for row in range(len(views))])) > _STOREY:
            notes.append(
                f"The camera's height ranges over {rise:.1f} m, but a live scene is mapped as one storey, so answers "
                "may mix storeys. Use one LiveScene for each."
            )
        if self._snapshot.clock.tied:
            notes.append(
                "The newest frames have the same time, so their order is known, but not how long ago they were."
            )
        return notes
