import av
import numpy as np
import pytest
from PIL import Image

from spatioroute import Scene, SpatialAgent, SpatioRouteError
from tests.helpers import COLORS, DATA, FakeModel, needs_data, solid, write_video


def numbered(count, size=(64, 48)):
    """Frame n has the grey level 20 + 2n, with noise below so that every frame takes up room."""
    random = np.random.default_rng(0)
    frames = [np.full((size[1], size[0], 3), 20 + 2 * n, np.uint8) for n in range(count)]
    for frame in frames:
        frame[32:] = random.integers(0, 256, frame[32:].shape)
    return [Image.fromarray(frame) for frame in frames]


def assert_true_frames(frames):
    assert frames
    for index, image in frames.items():
        assert np.asarray(image)[:14].mean() == pytest.approx(20 + 2 * index, abs=1.9)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.webm", "libvpx-vp9"), ("a.ts", "libx264"), ("a.h264", "libx264")]
)
def test_frames_are_evenly_spread_and_are_the_ones_named(tmp_path, name, codec):
    frames = Scene(write_video(tmp_path / name, numbered(50), codec=codec)).sample(8)
    assert list(frames) == [0, 7, 14, 21, 28, 35, 42, 49]
    assert_true_frames(frames)


def test_a_variable_rate_and_a_late_start_are_spread_in_time(tmp_path):
    times = [5000 + 10 * n for n in range(30)] + [6000 + 1000 * n for n in range(9)]
    frames = Scene(write_video(tmp_path / "a.mkv", numbered(39), times)).sample(4)
    assert list(frames) == [0, 32, 35, 38]
    assert_true_frames(frames)


def test_a_long_pause_repeats_no_frame(tmp_path):
    assert len(Scene(write_video(tmp_path / "a.mkv", numbered(6), [0, 10, 20, 30, 40, 9000])).sample(5)) == 5


@pytest.mark.parametrize("count", [1, 2, 3])
def test_fewer_frames_than_asked_for(tmp_path, count):
    assert list(Scene(write_video(tmp_path / "a.mp4", numbered(count))).sample(8)) == list(range(count))


@pytest.mark.parametrize(
    "damage", [lambda tail: b"", lambda tail: bytes(len(tail)), lambda tail: np.random.default_rng(0).bytes(len(tail))]
)
def test_a_header_that_promises_too_much_gives_the_real_frames_and_a_warning(tmp_path, caplog, damage):
    path = write_video(tmp_path / "a.mp4", numbered(100), movflags="faststart")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2] + damage(whole[len(whole) // 2 :]))
    frames = Scene(path).sample(8)
    assert len(frames) == 8 and 30 < max(frames) < 60
    assert_true_frames(frames)
    assert "using those" in caplog.text


@pytest.mark.parametrize(
    ("degrees", "mirrored", "corner"),
    [(90, False, "bottom left"), (-90, False, "top right"), (180, False, "bottom right"), (0, True, "top right")],
)
def test_rotation_and_mirroring_are_applied(tmp_path, degrees, mirrored, corner):
    picture = solid("blue")
    picture.paste(COLORS["red"], (0, 0, 16, 16))
    path = write_video(
        tmp_path / "a.mp4", [picture], prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored)
    )
    shown = Scene(path).sample(1)[0]
    assert shown.size == ((48, 64) if degrees % 180 else (64, 48))
    assert np.argmax(shown.getpixel((4 if "left" in corner else -4, 4 if "top" in corner else -4))) == 0


def test_odd_sizes(tmp_path):
    assert Scene(write_video(tmp_path / "a.webm", [solid("red", (61, 47))], codec="libvpx-vp9")).sample(1)[0].size == (
        61,
        47,
    )


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_is_mapped_to_standard_colour(tmp_path, transfer):
    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    red, green, blue = (
        Scene(write_video(tmp_path / "a.mkv", [solid((150, 110, 90))], pixels="yuv420p10le", prepare=tag))
        .sample(1)[0]
        .getpixel((9, 9))
    )
    assert 255 > red > green > blue and red - green > 50  # Untreated, it stays at a washed-out 40.


def test_4k_frames_are_shrunk_for_the_model(tmp_path):
    model = FakeModel()
    SpatialAgent(model=model).invoke(
        {"scene": write_video(tmp_path / "a.mp4", [solid("red", (3840, 2160))]), "question": "Color?"}
    )
    assert model.batches[0][0].frames[0].image.size == (768, 432)


def test_the_same_path_with_new_bytes_is_read_again(tmp_path):
    agent = SpatialAgent(model=FakeModel())
    for color in ("red", "blue"):
        assert (
            agent.invoke({"scene": write_video(tmp_path / "a.mp4", [solid(color)]), "question": "Color?"}).answer
            == color
        )


@pytest.mark.parametrize("content", [b"", b"not a video" * 99, b"ffconcat version 1.0\nfile real.mp4\n"])
def test_a_broken_file_is_named(tmp_path, content):
    write_video(tmp_path / "real.mp4", [solid("red")])
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(SpatioRouteError, match=r"bad\.mp4"):
        Scene(tmp_path / "bad.mp4").sample(1)


def test_a_decord_reader_is_a_sequence_of_frames(tmp_path):
    decord = pytest.importorskip("decord")
    assert_true_frames(Scene(decord.VideoReader(str(write_video(tmp_path / "a.mp4", numbered(20))))).sample(4))


@needs_data
@pytest.mark.parametrize("path", sorted((DATA / "videos").glob("*.*")), ids=lambda path: path.name)
def test_ordinary_files_seek_to_the_frames_that_decoding_in_order_gives(path):
    with av.open(str(path)) as container:
        audio_only = not container.streams.video
    if audio_only:
        with pytest.raises(SpatioRouteError, match="no video stream"):
            Scene(path)
        return
    scene = Scene(path)
    sought = scene.sample(8, 200)
    assert len(sought) == min(8, len(scene))
    early = [index for index in sought if index < 2000]
    assert scene.frames._scan(early, 200) == {index: sought[index] for index in early}
    expected = {
        "dolbyVision-hdr.MOV": 9 / 16,
        "sample_rotate_and_reflect.mp4": 2 / 3,
        "bbb_800x640_768kbps_30fps_avc_2b_firstpts_10_sec.mp4": 16 / 9,
    }
    assert sought[0].width / sought[0].height == pytest.approx(
        expected.get(path.name, sought[0].width / sought[0].height), abs=0.02
    )


def test_the_main_track_is_read_and_not_a_preview_before_it(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        pictures = solid("red", (32, 24)), solid("blue", (128, 96))
        streams = [container.add_stream("libx264", rate=25, width=p.width, height=p.height) for p in pictures]
        for stream, picture in zip(streams, pictures, strict=True):
            for frame in [*(av.VideoFrame.from_image(picture) for _ in range(5)), None]:
                container.mux(stream.encode(frame))
    assert Scene(tmp_path / "a.mp4").sample(2)[0].size == (128, 96)
