"""A floor plan from depth. A cell is free only if its floor was seen, a view passed low over it, or the camera did."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from spatioroute.geometry import Floats
from spatioroute.mapping.floor.plan import HEAD, STEP_OVER, Cell, FloorPlan, Mask
from spatioroute.mapping.names import canonical
from spatioroute.mapping.objects import Object
from spatioroute.mapping.tracking.views import Indices, Views

_LAYER = 0.1  # Metres.
_KNEE = 0.3  # Where a view must pass, over floor that it does not show.
_WAIST = 1.0  # A wall goes on above this,
_WALL_LAYERS = 4  # for this many layers at least.
_LEAST_READINGS = 2  # Fewer are a sensor's noise.
_RANGE = 5.0  # Metres. Further readings are too rough for a plan.
_LOWEST_CEILING, _CEILING_AREA = 2.0, 1.0  # Metres, and the square metres of it that must be seen.
_STRIDE = 1.0  # Metres. Between views that are further apart, the way that was taken is not known.
_ARM = 0.5  # Metres by which a camera may be ahead of whoever holds it.
_COMING = 5  # Within this many views, a walk goes that far again.
_BODY = 0.25  # Metres to either side of the camera.
_ISLAND = 0.3  # Square metres. A smaller patch on its own was seen in a mirror, or through a window.
_IN_WALLS = {"door", "window", "picture", "mirror", "whiteboard", "curtain", "clock", "shower", "radiator"}


def scanned_plan(views: Views, floor: float | None, objects: Sequence[Object], swept: bool) -> FloorPlan:
    """Return the plan. `swept` says that depth comes from the pictures, and so puts false obstacles on bare floor."""
    clouds = [_cloud(views, row) for row in range(len(views))]
    points, colors = (np.concatenate(column) for column in zip(*clouds, strict=True))
    rows = np.repeat(np.arange(len(views)), [len(cloud) for cloud, _ in clouds])
    if floor is not None:  # What lies below the floor is a reflection in it, or belongs to another storey.
        points, colors, rows = (column[points[:, 2] > floor - STEP_OVER] for column in (points, colors, rows))
    plan = FloorPlan.around(np.concatenate([points, [views[row].pose[:3, 3] for row in range(len(views))]]))
    level = float(points[:, 2].min(initial=0)) if floor is None else floor
    layers = np.floor((points[:, 2] - level + _LAYER / 2) / _LAYER).astype(int).clip(0, 63)
    voxels = np.ravel_multi_index(plan.index(points), plan.cells.shape) * 64 + layers

    # One point stands for each voxel: its latest.
    _, latest, readings = np.unique(voxels[::-1], return_index=True, return_counts=True)
    kept = (len(voxels) - 1 - latest)[readings >= _LEAST_READINGS]
    kept = kept[~_since_vacated(views, points[kept], rows[kept])]
    points, colors, rise = points[kept], colors[kept], points[kept, 2] - level

    def count(chosen: Mask) -> Floats:
        counts = np.zeros(plan.cells.shape)
        np.add.at(counts, plan.index(points[chosen]), 1)
        return counts

    blocked = _without_specks(count((rise > STEP_OVER) & (rise < HEAD)))
    tall = ndimage.maximum_filter(count((rise > _WAIST) & (rise < HEAD)), 2) >= _WALL_LAYERS
    furniture = np.zeros(plan.cells.shape, bool)
    for found in objects:
        if canonical(found.name) not in _IN_WALLS:
            furniture |= plan.covered(found.outline, -plan.step)
    if floor is not None:
        free = (count(np.abs(rise) <= STEP_OVER) > 0) | _looked_over(views, plan, floor + _KNEE)
        plan.cells[ndimage.binary_closing(free, np.ones((3, 3)))] = Cell.FREE
    plan.cells[ndimage.binary_closing(blocked, np.ones((2, 2))) | blocked] = Cell.OBSTACLE
    plan.cells[ndimage.binary_closing(tall & blocked & ~furniture, np.ones((3, 3)))] = Cell.WALL
    if floor is not None:  # A camera is also held out over furniture, and a sensor's obstacles are real.
        walked = _find_walked(views, plan) & ~furniture
        plan.cells[walked & (plan.cells <= (Cell.OBSTACLE if swept else Cell.UNSEEN))] = Cell.FREE
    pieces = ndimage.label(plan.cells != Cell.UNSEEN, np.ones((3, 3)))[0]
    plan.cells[np.bincount(pieces.ravel())[pieces] * plan.step**2 < _ISLAND] = Cell.UNSEEN

    painted, below = np.full((*plan.cells.shape, 3), 255, np.uint8), np.flatnonzero(rise < HEAD)
    below = below[np.argsort(rise[below], kind="stable")]  # The highest is painted last.
    painted[plan.index(points[below])] = colors[below]
    nearest = ndimage.distance_transform_edt(count(rise < HEAD) == 0, return_distances=False, return_indices=True)
    return replace(plan, colors=painted[tuple(nearest)], height=None if floor is None else _ceiling(plan, points, rise))


def _cloud(views: Views, row: int) -> tuple[Floats, Floats]:
    """Without the readings at a jump in depth, which float between the two surfaces."""
    view = views[row]
    depth = view.depth.astype(np.float32)
    steady = ndimage.maximum_filter(depth, 2) - ndimage.minimum_filter(depth, 2) < 0.1 * depth
    kept = steady & (depth > 0) & (depth < _RANGE)
    return view.points()[kept], view.colors[kept].astype(np.float32)


def _since_vacated(views: Views, points: Floats, rows: Indices) -> Mask:
    """What later views look through has gone: a door was opened, or someone walked on."""
    witnesses = np.zeros(len(points), int)
    for row in range(1, len(views)):
        earlier = np.flatnonzero(rows < row)
        witnesses[earlier] += views[row].sight(points[earlier]).vacated[0]
    return witnesses >= 2


def _looked_over(views: Views, plan: FloorPlan, height: float) -> Mask:
    points = np.insert(plan.centres.reshape(-1, 2), 2, height, axis=1).astype(np.float32)
    passed = np.zeros(len(points), int)
    for row in range(len(views)):
        near = np.flatnonzero(np.abs(points[:, :2] - views[row].pose[:2, 3]).max(axis=1) < _RANGE)
        passed[near] += views[row].sight(points[near]).vacated[0]
    return (passed >= _LEAST_READINGS).reshape(plan.cells.shape)


def _find_walked(views: Views, plan: FloorPlan) -> Mask:
    """Return the cells that whoever carried the camera passed over.

    A step counts only if the walk goes on the way that the camera looks. One that moves sideways, or stops,
    may be held out over a bed.
    """
    places, passed = np.array([views[row].pose[:2, 3] for row in range(len(views))]), np.zeros(plan.cells.shape, bool)
    looks, rows = np.array([views[row].pose[:2, 2] for row in range(len(views))]), np.arange(len(views) - 1)
    coming = places[np.minimum(rows[:, None] + np.arange(2, 2 + _COMING), len(views) - 1)] - places[1:, None]
    goes_on = (coming * looks[1:, None]).sum(axis=2).max(axis=1, initial=0) > _ARM * np.linalg.norm(looks[1:], axis=1)
    steps = goes_on & (np.linalg.norm(np.diff(places, axis=0), axis=1) < _STRIDE)
    passed[plan.index(plan.line(places[:-1][steps], places[1:][steps]))] = True
    return np.asarray(passed.any() & (ndimage.distance_transform_edt(~passed) * plan.step <= _BODY))


def _without_specks(counts: Floats) -> Mask:
    pieces = ndimage.label(counts > 0, np.ones((3, 3)))[0]
    return np.asarray((counts > 0) & (np.bincount(pieces.ravel(), counts.ravel())[pieces] > 3))


def _ceiling(plan: FloorPlan, points: Floats, rise: Floats) -> float | None:
    """The highest broad surface over free floor. The top of a wall is where the scan stopped, and tells nothing."""
    overhead = rise[
        (rise > _LOWEST_CEILING) & ndimage.binary_erosion(plan.cells == Cell.FREE, iterations=3)[plan.index(points)]
    ]
    if len(overhead) * plan.step**2 < _CEILING_AREA:
        return None
    return round(float(np.percentile(overhead, 75)), 2)
