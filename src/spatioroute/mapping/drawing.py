"""Top-down pictures: the object map, an answer on it, and where keyframes were taken."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import printable
from spatioroute.mapping.objects import Object, Pose
from spatioroute.scenes.cameras import Cameras

_ACCENT = "#d62728"
_TITLE_WIDTH = 80


def draw_map(
    objects: Sequence[Object],
    cameras: Cameras | None,
    title: str,
    pose: Pose | None = None,
    marked: Sequence[Object] = (),
    suffix: str = ".png",
) -> bytes:
    figure = Figure(figsize=(7, 7), layout="constrained")
    plan = figure.subplots()
    _draw_floor(plan, cameras)
    names = sorted({found.name for found in objects})
    for found in sorted(objects, key=lambda found: found.min[2]):
        _draw_object(plan, found, colormaps["tab10"](names.index(found.name) % 10), found in marked)
    if pose:
        _draw_asker(plan, pose, marked)
    # Matplotlib's own wrapping would read text between two dollar signs as maths.
    lines = [part for line in title.splitlines() for part in textwrap.wrap(printable(line), _TITLE_WIDTH)]
    plan.set_title("\n".join(lines), parse_math=False, fontsize=11)
    if plan.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return _encoded(figure, suffix)


def draw_contact_sheet(images: Mapping[int, Image.Image], cameras: Cameras | None) -> bytes:
    columns = math.ceil(math.sqrt(len(images)))
    rows = math.ceil(len(images) / columns)
    width, height = next(iter(images.values())).size
    figure = Figure(
        figsize=(16 if cameras else 10, min(max(10 / columns * rows * height / width + 1, 6), 20)), layout="constrained"
    )
    halves = figure.add_gridspec(1, 2, width_ratios=(5, 3))
    sheet = figure.add_subfigure(halves[0]) if cameras else figure
    for number, (index, image) in enumerate(images.items(), 1):
        cell = sheet.add_subplot(rows, columns, number)
        cell.imshow(image.reduce(max(1, image.width * columns // 1200)))
        cell.set_title(f"frame {index}", fontsize=9)
        cell.set_axis_off()
    if cameras:
        plan = figure.add_subfigure(halves[1]).subplots()
        _draw_floor(plan, cameras)
        for index in (index for index in images if index in cameras.tracked):
            (ahead_x, x), (ahead_y, y) = cameras.poses[index, :2, 2:]
            plan.quiver(x, y, ahead_x, ahead_y, color=_ACCENT, angles="xy", scale=14, width=0.006)
            plan.annotate(str(index), (x, y), xytext=(4, -10), textcoords="offset points", fontsize=9)
        plan.set_title("Cameras, from above")
    return _encoded(figure, ".png")


def _draw_floor(plan: Axes, cameras: Cameras | None) -> None:
    unit = "m" if cameras is None or cameras.metric else "no scale"
    plan.set(aspect="equal", xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    plan.margins(0.05)
    if cameras is None:
        return
    points = np.concatenate([cameras.points(index, about=1500) for index in cameras.spread(40)])
    if len(points):
        low, high = np.percentile(points, [0.5, 99.5], axis=0)
        above_floor = points[:, 2] > low[2] + 0.06 * (high[2] - low[2])
        shown = points[above_floor & ((points >= low - 0.1) & (points <= high + 0.1)).all(axis=1)]
        plan.scatter(shown[:, 0], shown[:, 1], s=1, color="0.8", linewidths=0)
    track = cameras.poses[cameras.tracked, :2, 3]
    plan.plot(track[:, 0], track[:, 1], ":", color="0.4", linewidth=1, label="camera path")


def _draw_object(plan: Axes, found: Object, color: Any, marked: bool) -> None:
    (left, bottom, _), (right, top, _) = found.min, found.max
    edge = {"edgecolor": _ACCENT, "linewidth": 2.5} if marked else {"edgecolor": color}
    plan.add_patch(Rectangle((left, bottom), right - left, top - bottom, facecolor=(*color[:3], 0.3), **edge))
    plan.text(
        (left + right) / 2,
        (bottom + top) / 2,
        printable(found.name),
        ha="center",
        va="center",
        fontsize=9,
        parse_math=False,
    )
    plan.autoscale_view()


def _draw_asker(plan: Axes, pose: Pose, marked: Sequence[Object]) -> None:
    x, y, heading = pose
    for found in marked:
        plan.plot([x, (found.min[0] + found.max[0]) / 2], [y, (found.min[1] + found.max[1]) / 2], "--", color=_ACCENT)
    plan.plot(x, y, "o", color="black", markersize=10, label="you, and where you face")
    plan.quiver(x, y, math.cos(math.radians(heading)), math.sin(math.radians(heading)), angles="xy", scale=9, zorder=3)


def _encoded(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    try:
        figure.savefig(buffer, format=suffix.lstrip(".") or "png", dpi=100)
    except ValueError as error:
        raise SpatioRouteError(f"Cannot draw a {suffix} file: {error}") from error
    return buffer.getvalue()
