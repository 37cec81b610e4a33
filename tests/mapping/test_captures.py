"""Maps of scans with a glossy floor, a mirror or two storeys."""

import numpy as np
import pytest

from spatioroute.cache import Cache
from spatioroute.mapping.detected import detected_map
from spatioroute.mapping.floor.plan import Cell
from spatioroute.mapping.mirrors import flatten_mirrors
from spatioroute.mapping.storeys import split_storeys
from tests.detections import ScriptedDetector
from tests.scenes.faulty import DEPTHS, IMAGES, POSES, glossy, motion, scan, with_opening, world_points


def mapped(scene):
    return detected_map(scene, ScriptedDetector(), Cache())


def free_area(plan):
    return (plan.cells == Cell.FREE).sum() * plan.step**2


@pytest.fixture(scope="module")
def plain():
    return mapped(scan())


@pytest.mark.parametrize(("share", "side"), [(0.08, 20), (0.25, 40)])
def test_readings_that_pass_through_a_glossy_floor_do_not_lower_it(plain, share, side):
    found = mapped(scan(depths=glossy(share, side)))
    (table,) = found.named("table")
    assert found.objects[table].sides[2] == pytest.approx(0.74, abs=0.03)
    assert found.objects[table].sides == pytest.approx(plain.objects[plain.named("table")[0]].sides, abs=0.08)
    assert sorted(found.names) == sorted(plain.names)
    assert free_area(found.plan) == pytest.approx(free_area(plain.plan), abs=0.7)


@pytest.mark.parametrize(("axis", "heights"), [(1, (0.5, 1.9)), (0, (0.05, 2))])
def test_a_wall_mirror_adds_no_room(plain, axis, heights):
    depths, wall = with_opening(axis, (-0.8, 0.8), heights)
    plan = mapped(scan(depths=depths)).plan
    assert not plan.cells[plan.centres[..., axis] > wall + 0.15].any()
    assert free_area(plan) == pytest.approx(free_area(plain.plan), abs=0.3)


def test_a_doorway_to_a_room_of_the_same_size_is_no_mirror():
    depths, wall = with_opening(1, (-0.8, 0.8), (0, 2), reflects=False)
    cameras = scan(depths=depths).cameras
    assert max(cameras.points(index)[:, 1].max() for index in cameras.tracked) > wall + 2
    assert flatten_mirrors(cameras, cameras.tracked) is cameras


def test_each_storey_has_its_own_objects_and_plan(plain):
    house = mapped(scan(IMAGES * 2, DEPTHS * 2, np.concatenate([POSES, motion(z=2.8, yaw=90) @ POSES])))
    assert [storey.floor_height for storey in house.storeys] == pytest.approx([0, 2.8], abs=0.03) and not house.notes
    assert len(set(house.ids)) == 2 * len(plain.objects)
    for floor, turn in ((0, 1), (2.8, -1)):
        storey = house.storey_at(floor + 1.5)
        assert sorted(storey.names) == sorted(plain.names) and storey.floor == pytest.approx(floor, abs=0.05)
        assert storey.plan.cells.shape[::turn] == pytest.approx(plain.plan.cells.shape, abs=1)
        assert free_area(storey.plan) == pytest.approx(free_area(plain.plan), abs=0.3)


def test_a_split_level_is_no_storey():
    poses = np.concatenate([POSES, motion(x=8, z=1.2) @ POSES[::-1]])
    assert len(split_storeys(scan(IMAGES + IMAGES[::-1], DEPTHS + DEPTHS[::-1], poses).stated)) == 1


def test_a_camera_that_is_raised_over_a_tall_cupboard_stays_on_its_storey():
    raised, depths = motion(z=1.6) @ POSES, []
    for pose in raised:  # A bare floor, with a top of 3 by 2 m at a height of 2.2 m.
        ways = world_points(np.ones((240, 320)), pose) - pose[:3, 3]
        to_top, to_floor = ((height - pose[2, 3]) / np.minimum(ways[..., 2], -1e-3) for height in (2.2, 0))
        on_top = (np.abs(pose[:2, 3] + to_top[..., None] * ways[..., :2] - (1.5, 0)) < (1.5, 1)).all(axis=2)
        depths.append(np.where(on_top, to_top, to_floor))
    assert len(split_storeys(scan(IMAGES * 2, DEPTHS + depths, np.concatenate([POSES, raised])).stated)) == 1
