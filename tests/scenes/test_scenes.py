import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from spatioroute import LiveScene, Scene, SpatialAgent, SpatioRouteError
from spatioroute.cache import ARRAYS, Cache, Disk
from tests.helpers import DATA, needs_data, solid, write_video
from tests.scenes.layouts import DEPTHS, IMAGES, POSES, K


def test_a_photo_folder_as_people_keep_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    solid("red").save(tmp_path / "IMG 2.JPG", exif=exif)
    solid("green", (30, 90)).convert("RGBA").save(tmp_path / "img 11.png")
    solid("blue").save(tmp_path / "IMG 100.Jpeg")
    for stray in ("._IMG 2.JPG", "Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    frames = list(Scene(tmp_path).sample(8).values())
    assert [np.argmax(frame.getpixel((0, 0))) for frame in frames] == [0, 1, 2]
    assert frames[0].size == (48, 64)


@pytest.mark.parametrize(
    ("frames", "message"), [([], "at least one"), ([np.zeros((4, 4, 3))], "uint8"), (["absent.png"], "absent.png")]
)
def test_bad_frames_in_memory(frames, message):
    with pytest.raises(SpatioRouteError, match=message):
        Scene(frames).sample(1)


def test_the_scan_wins_over_the_video(data):
    (data / "video").mkdir()
    for name in ("red", "filmed"):
        write_video(data / "video" / f"{name}.mp4", [solid("blue")] * 3)
    rooms = SpatialAgent(data=data).rooms
    assert (len(rooms.get("red").scene), len(rooms.get("filmed").scene)) == (1, 3)
    assert rooms.offered() == ["blue", "demo", "filmed", "green", "red"]


def test_a_missing_scene_says_where_it_was_looked_for(data):
    with pytest.raises(SpatioRouteError, match=r"scans/scene0000_00.*video/scene0000_00\.mp4.*Zenodo"):
        SpatialAgent(data=data).rooms.get("scene0000_00")


def test_a_frame_rewritten_in_place_is_noticed(data):
    rooms = SpatialAgent(data=data).rooms
    before = rooms.get("red").scene
    assert rooms.get("red").scene is before
    solid("blue", (65, 48)).save(data / "scans/red/0.png")
    assert rooms.get("red").scene is not before


def test_a_live_scene_stays_bounded_and_keeps_its_distinct_views():
    live = LiveScene(intrinsics=K, capacity=5)
    for index in [0, 1, 2] + [3] * 40:
        live.add(IMAGES[index], DEPTHS[index], POSES[index])
    assert len(live) == 5
    assert np.allclose(live.snapshot().scene.cameras.poses[:4], POSES)


def test_a_live_scene_without_poses_thins_evenly_and_copies_its_buffers():
    live, buffer = LiveScene(capacity=8), np.zeros((4, 4, 3), np.uint8)
    for number in range(200):
        buffer[:] = number
        live.add(buffer)
    kept = [image.getpixel((0, 0))[0] for image in live.snapshot().scene.sample(8).values()]
    assert (kept[0], kept[-1]) == (0, 199) and np.diff(kept).max() < 70


def test_the_disk_cache_is_capped_and_clears_only_its_own(empty_cache, monkeypatch):
    monkeypatch.setenv("SPATIOROUTE_CACHE_GB", str(5000 / 2**30))
    disk = Disk()
    for number in range(20):
        disk.store(str(number), os.urandom(1000))
    assert sum(size for _, size, _ in disk.entries()) <= 5000 and len(disk.entries()) == 4
    (empty_cache / "mine.txt").write_text("keep")
    disk.clear()
    assert [path.name for path in empty_cache.iterdir()] == ["mine.txt"]


def test_writers_that_race_leave_whole_entries(empty_cache):
    values = [bytes([number]) * 200_000 for number in range(8)]

    def race(value):
        Disk().store("same", value)
        return Disk().load("same")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(race, values * 5)) <= set(values)


def test_a_cache_that_cannot_be_written_is_only_a_warning(empty_cache, caplog):
    empty_cache.write_text("a file is in the way")
    assert Cache().get("key", lambda: {"a": np.ones(2)}, ARRAYS)["a"].sum() == 2
    assert "Not caching" in caplog.text


def test_the_cache_forgets_the_least_recently_used():
    cache, built = Cache(memory_bytes=2**21), []
    for key in "abacab":
        cache.get(key, lambda key=key: built.append(key) or np.zeros(2**20, np.uint8))
    assert built == list("abcb")


def test_a_read_only_cache_is_still_read(empty_cache, monkeypatch):
    def refuse(*_):
        raise PermissionError

    Disk().store("key", b"data")
    monkeypatch.setattr(os, "utime", refuse)
    assert Disk().load("key") == b"data"


def test_a_folder_with_only_a_mesh_gives_way_to_the_video(tmp_path):
    for folder in ("scans/hall", "video"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "scans/hall/hall_vh_clean_2.ply").write_text("ply")
    write_video(tmp_path / "video/hall.mp4", [solid("blue")] * 3)
    assert len(SpatialAgent(data=tmp_path).rooms.get("hall").scene) == 3


def test_transparency_is_shown_on_white(tmp_path):
    picture = Image.new("RGBA", (8, 8))
    picture.paste((0, 0, 0, 255), (0, 0, 4, 8))
    picture.save(tmp_path / "a.png")
    shown = Scene(tmp_path / "a.png").sample(1)[0]
    assert (shown.getpixel((0, 0)), shown.getpixel((7, 0))) == ((0, 0, 0), (255, 255, 255))


@needs_data
def test_a_phones_tiled_heic_is_read_whole(tmp_path):
    photo = shutil.copy(DATA.parent / "faults/tiled.HEIC", tmp_path)
    assert Scene(photo).sample(1)[0].size == Scene(tmp_path).sample(1)[0].size == (2048, 1536)


def test_depth_confidence_and_thumbnails_are_not_the_scene(tmp_path):
    Image.fromarray(DEPTHS[0]).save(tmp_path / "0.png")
    Image.new("L", (8, 8), 2).save(tmp_path / "conf_0.png")
    solid("green").save(tmp_path / "depth_0.png")
    solid("red").save(tmp_path / "0.jpg")
    assert [np.argmax(image.getpixel((0, 0))) for image in Scene(tmp_path).sample(8).values()] == [0]
    write_video(tmp_path / "walk.mp4", [solid("blue")] * 5)
    assert len(Scene(tmp_path)) == 5


def test_a_mistyped_file_name_is_met_with_the_one_beside_it(tmp_path):
    (tmp_path / "kitchen.mp4").touch()
    with pytest.raises(SpatioRouteError, match=r"Did you mean kitchen\.mp4\?$"):
        SpatialAgent().rooms.get(tmp_path / "kitchen.mov")
