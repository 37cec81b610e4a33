"""Video files, decoded by seeking with PyAV."""

import contextlib
import logging
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.scenes.frames import MAX_PIXELS, FramesLostError, spread
from spatioroute.scenes.readers.picture import to_picture

log = logging.getLogger(__name__)

# Playlists and concat lists would make FFmpeg open other files, or the network.
_OPEN_OPTIONS = {"protocol_whitelist": "none"}


class Video:
    """Frames are indexed by the packets that the file really holds, not by its header's count.

    Args:
        path: The video file.
        edited: Whether to leave out the frames that its edit list hides, as a player does.
    """

    def __init__(self, path: Path, edited: bool = True) -> None:
        self.path = path
        self._options = _OPEN_OPTIONS if edited else _OPEN_OPTIONS | {"ignore_editlist": "1"}
        self.files = [path]
        with self._open() as (container, stream):
            packets = [(p.pts, p.dts, p.is_keyframe, p.is_discard) for p in _packets(container, stream)]
            promised = stream.frames
        self._seekable = all(time is not None for time, *_ in packets)
        self._keys = sorted((pts, min(pts, dts or pts)) for pts, dts, key, _ in packets if key and pts is not None)
        self._times = sorted(time or 0 for time, *_, discarded in packets if not discarded)
        if not self._seekable or not self._keys or len(set(self._times)) < max(1, len(self._times)):
            self._recount()
        elif len(packets) < promised * 0.95:
            log.warning("%s promises %d frames but holds %d; using those.", path, promised, len(packets))

    def __len__(self) -> int:
        return len(self._times)

    def read(self, indices: Sequence[int], side: int | None) -> dict[int, Image.Image]:
        if self._seekable:
            if (found := self._seek(indices, side)) is not None:
                return found
            listed = len(self)
            self._recount()
            if len(self) != listed:
                raise FramesLostError(f"{self.path} is damaged: only {len(self)} of its frames decode.")
        return self._scan(indices, side)

    def spread(self, count: int) -> list[int]:
        """Evenly in time, which differs from evenly by index when the rate varies."""
        if count == 1 or count >= len(self):
            return spread(len(self), count)
        times = np.array(self._times)
        chosen = [-1]
        for number, target in enumerate(np.linspace(times[0], times[-1], count)):
            nearest = int(np.abs(times - target).argmin())
            # At a variable rate, two targets can share their nearest frame.
            chosen.append(min(max(nearest, chosen[-1] + 1), len(self) - count + number))
        return chosen[1:]

    def _seek(self, indices: Sequence[int], side: int | None) -> dict[int, Image.Image] | None:
        """Decode each frame from the keyframe before it. None if one is not where the index says."""
        wanted = {self._times[index]: index for index in indices}
        found: dict[int, Image.Image] = {}
        with self._open() as (container, stream), contextlib.suppress(av.FFmpegError):
            stream.thread_type = "AUTO"
            for (shown, stored), times in groupby(sorted(wanted), self._key_before):
                container.seek(stored, stream=stream)  # MPEG-TS seeks by storage time, and overshoots otherwise.
                for frame in _decode_run(container, stream, shown, set(times)):
                    found[wanted[frame.pts or 0]] = to_picture(frame, stream, side)
        return {index: found[index] for index in indices} if len(found) == len(wanted) else None

    def _key_before(self, time: int) -> tuple[int, int]:
        return self._keys[max(bisect_right(self._keys, time, key=lambda key: key[0]) - 1, 0)]

    def _scan(self, indices: Sequence[int], side: int | None) -> dict[int, Image.Image]:
        wanted = set(indices)
        with self._open() as (container, stream):
            numbered = zip(range(max(wanted) + 1), _intact_frames(container, stream), strict=False)
            found = {index: to_picture(frame, stream, side) for index, frame in numbered if index in wanted}
        if missing := wanted - found.keys():
            raise SpatioRouteError(f"Frame {min(missing)} of {self.path} cannot be decoded.")
        return found

    def _recount(self) -> None:
        """Index by decoding the whole file, when seeking cannot be trusted."""
        with self._open() as (container, stream):
            times = [frame.pts or 0 for frame in _intact_frames(container, stream)]
        if not times:
            raise SpatioRouteError(f"{self.path} holds no frame that can be decoded.")
        if len(times) < len(self):
            log.warning("%s is damaged: %d of its %d frames decode; using those.", self.path, len(times), len(self))
        self._times = times if times == sorted(set(times)) else list(range(len(times)))
        self._seekable = False

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(self.path.open("rb"))
                container = av.open(file, "r", container_options=self._options, metadata_errors="ignore")
            except (av.FFmpegError, OSError) as error:
                raise SpatioRouteError(f"Cannot read {self.path} as a video: {error.strerror}.") from error
            stack.enter_context(container)
            yield container, self._picture_stream(container)

    def _picture_stream(self, container: InputContainer) -> av.VideoStream:
        cover_art = av.stream.Disposition.attached_pic
        stream = max((s for s in container.streams.video if not s.disposition & cover_art), key=_rank, default=None)
        if stream is None or container.format.name == "tty":  # FFmpeg would render a text file.
            raise SpatioRouteError(f"{self.path} has no video stream: it holds only audio or other data.")
        if not stream.codec_context:
            raise SpatioRouteError(f"{self.path} uses a video codec that PyAV cannot decode.")
        if stream.width * stream.height > MAX_PIXELS:
            raise SpatioRouteError(f"{self.path} is over the limit of {MAX_PIXELS:,} pixels a frame.")
        return stream


def _rank(stream: av.VideoStream) -> tuple[bool, int, int]:
    """The main track moves, and is larger or longer than a preview."""
    return stream.frames != 1, stream.width * stream.height if stream.codec_context else 0, stream.frames


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
    with contextlib.suppress(av.FFmpegError):  # A corrupt tail ends the file.
        yield from (packet for packet in container.demux(stream) if packet.size)


def _decode_run(
    container: InputContainer, stream: av.VideoStream, key: int, times: set[int]
) -> Iterator[av.VideoFrame]:
    """The frames at `times`, which all follow the keyframe at `key`."""
    last = max(times)
    for packet in dropwhile(lambda packet: packet.pts != key, container.demux(stream)):
        # A frame that no other frame refers to is decoded only if it is wanted.
        stream.codec_context.skip_frame = "DEFAULT" if packet.pts in times else "NONREF"
        for frame in stream.decode(packet):
            if frame.pts is None or frame.is_corrupt:
                return
            if frame.pts in times:
                yield frame
            if frame.pts >= last:
                return


def _intact_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Every frame that decodes cleanly. After damage, frames are guesses until the next keyframe."""
    damaged = False
    for packet in _packets(container, stream):
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            frames, damaged = [], True
        for frame in frames:
            damaged = frame.is_corrupt or (damaged and not frame.key_frame)
            if not damaged:
                yield frame
    if not damaged:
        yield from (frame for frame in stream.decode(None) if not frame.is_corrupt)
