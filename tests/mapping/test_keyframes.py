import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from benchmarks.keyframes import literal_prune, share_seen
from spatioroute import Scene, SpatioRouteError
from spatioroute.mapping.keyframes.angles import describe_pose, euler_degrees
from spatioroute.mapping.keyframes.prune import frame_distances, prune
from spatioroute.mapping.keyframes.selection import Selection, caveat, choose_frames
from tests.helpers import DATA, needs_data
from tests.scenes.layouts import IMAGES, POSES, K


def by_mean_colour(images):
    means = np.array([np.asarray(image).mean(axis=(0, 1)) for image in images])
    return means / np.linalg.norm(means, axis=1, keepdims=True)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 30), st.integers(1, 32), st.sampled_from([2, 5, 10**6]), st.integers(0, 10**6))
def test_prune_equals_algorithm_1_even_with_ties(frames, count, levels, seed):
    random = np.random.default_rng(seed)
    upper = np.triu(random.integers(0, levels, (frames, frames)), 1).astype(float)
    quality = random.integers(0, levels, frames).astype(float)
    assert prune(upper + upper.T, quality, count) == literal_prune(upper + upper.T, quality, count)


def test_five_thousand_frames_take_under_a_gigabyte():
    random = np.random.default_rng(0)
    tracemalloc.start()
    kept = prune(frame_distances(random.normal(size=(5000, 8)), 5), random.random(5000), 30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(kept) == 30 and peak < 2**28


def test_the_distance_follows_the_papers_code():
    moments = np.array([[0.0, 0, 0], [2, 0, 0]]), np.array([np.eye(3) * 0.49, np.eye(3) * 1.49])
    assert frame_distances(np.array([[1, 0], [0.6, 0.8]]), 5, moments)[0, 1] == pytest.approx(2 + 5 * 0.4)


def test_a_flat_wall_is_no_singular_matrix():
    wall = Scene(IMAGES, depths=[np.full((240, 320), 2.0)] * 4, poses=[np.eye(4)] * 4, intrinsics=K, up=(0, 0, 1))
    assert len(choose_frames(wall, Selection(select="prune", frames=2), by_mean_colour)) == 2


def test_without_depth_prune_keeps_the_sharp_frame_of_each_look_and_says_so():
    texture = np.random.default_rng(0).integers(0, 120, (60, 80, 1))
    red, blue = (Image.fromarray((texture + tint).astype(np.uint8)) for tint in ([120, 0, 0], [0, 0, 120]))
    scene, how = (
        Scene([red.filter(ImageFilter.BLUR), red, blue, blue.filter(ImageFilter.BLUR)]),
        Selection(select="prune", frames=2),
    )
    assert list(choose_frames(scene, how, by_mean_colour)) == [1, 2]
    assert "appearance and sharpness alone" in caveat(scene, how)
    with pytest.raises(SpatioRouteError, match="needs depth"):
        choose_frames(scene, Selection(select="coverage"), by_mean_colour)


@needs_data
def test_eight_coverage_frames_see_three_quarters_of_the_kitchen():
    kitchen = Scene(DATA / "kitchen")
    assert share_seen(kitchen, choose_frames(kitchen, Selection(select="coverage"), by_mean_colour)) >= 0.75


@pytest.mark.parametrize(
    ("right", "forward", "angles"),
    [
        ((0, -1, 0), (1, 0, 0), (0, 0, 0)),
        ((1, 0, 0), (0, 1, 0), (0, 0, 90)),
        ((0, -1, 0), (0.75**0.5, 0, -0.5), (0, 30, 0)),
    ],
)
def test_euler_angles(right, forward, angles):
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    assert euler_degrees(pose) == pytest.approx(angles)


def test_a_scene_with_no_scale_reports_no_metres():
    assert " m" not in describe_pose(POSES[0], metric=False)["position"]


def test_the_command_writes_frames_in_time_order_and_replaces_its_last_choice(cli, tmp_path):
    for count in (6, 3):
        run = cli(
            "keyframes", "--scene", "demo", "--select", "coverage", "--frames", count, "--out", tmp_path, "--json"
        )
    chosen = json.loads(run.out)["frames"]
    assert [int(path.stem) for path in sorted(tmp_path.glob("frames/*.png"))] == chosen and len(chosen) == 3
    assert Image.open(tmp_path / "contact-sheet.png").width > 1000
