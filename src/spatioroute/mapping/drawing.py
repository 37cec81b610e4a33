"""Top-down pictures: the object map, an answer on it, and where keyframes were taken."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.transforms import Bbox
from PIL import Image

from spatioroute.errors import SpatioRouteError
from spatioroute.files import printable
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.floor.plan import UNSEEN_COLOR, WALL_COLOR
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.objects import Object
from spatioroute.scenes.cameras import Cameras

_ACCENT, _OUTLINE, _ROOM = "#d62728", "#0b57d0", "#146c2e"
_TITLE_WIDTH = 100
_MOST_LABELS = 150
# Where a label is tried, in pixels from its object's middle.
_OFFSETS = sorted(product(range(-160, 161, 16), range(-120, 121, 8)), key=lambda offset: math.hypot(*offset))


def draw_map(
    object_map: ObjectMap,
    title: str,
    pose: Pose | None = None,
    marked: Sequence[Object] = (),
    route: Sequence[tuple[float, float]] = (),
    suffix: str = ".png",
) -> bytes:
    figure, plan = Figure(figsize=(10, 10), layout="constrained"), object_map.plan
    axes = figure.subplots()
    (left, bottom), (right, top) = plan.origin, plan.origin + np.multiply(plan.cells.shape, plan.step)
    axes.imshow(plan.picture(), extent=(left, right, bottom, top), interpolation="nearest")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    if len(known := np.concatenate([plan.centres[plan.cells > 0], object_map.low[:, :2], object_map.high[:, :2]])):
        axes.set(
            **dict(zip(("xlim", "ylim"), np.transpose([known.min(axis=0) - 0.4, known.max(axis=0) + 0.4]), strict=True))
        )
    for found in (object_map.objects[number] for number in object_map.things):
        color, width = (_ACCENT, 2.5) if found in marked else (_OUTLINE, 1.2)
        axes.add_patch(Polygon(found.outline, fill=False, edgecolor=color, linewidth=width))
    for room in object_map.rooms if len(object_map.rooms) > 1 else ():
        axes.add_patch(Polygon(room.outline, fill=False, edgecolor=_ROOM, linewidth=1.5, linestyle="--"))
        axes.text(*room.centre, printable(room.id), color=_ROOM, ha="center", weight="bold", parse_math=False, zorder=5)
    if route:
        axes.plot(*np.transpose(route), "-o", color=_ACCENT, linewidth=3, markersize=5, label="route")
    if pose:
        _draw_asker(axes, pose, () if route else marked)
    # Matplotlib's own wrapping would read text between two dollar signs as maths.
    lines = [part for line in title.splitlines() for part in textwrap.wrap(printable(line), _TITLE_WIDTH)]
    axes.set_title("\n".join(lines), parse_math=False, fontsize=11)
    keys = [
        Patch(facecolor=f"#{bytes(color).hex()}", edgecolor="0.5", label=name)
        for name, color in (("wall", WALL_COLOR), ("not seen", UNSEEN_COLOR))
    ]
    figure.legend(
        handles=[*keys, *axes.get_legend_handles_labels()[0]], loc="outside lower center", ncols=4, frameon=False
    )
    _draw_labels(figure, axes, object_map)
    return _encoded(figure, suffix)


def _draw_labels(figure: Figure, axes: Axes, object_map: ObjectMap) -> None:
    """Each takes the nearest free place to its object. Small objects go first, since large ones have room to spare."""
    canvas, taken = FigureCanvasAgg(figure), list[Bbox]()
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for number in sorted(object_map.things, key=lambda n: object_map.objects[n].sides[:2].prod())[-_MOST_LABELS:]:
        label = axes.annotate(
            printable(
                textwrap.shorten(" / ".join([object_map.labels[number], *object_map.objects[number].nicknames]), 40)
            ),
            object_map.objects[number].box.centre[:2],
            (0, 0),
            textcoords="offset pixels",
            ha="center",
            va="center",
            fontsize=8,
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.85, "linewidth": 0},
            arrowprops={"arrowstyle": "-", "color": _OUTLINE, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0},
        )
        extent = label.get_window_extent(canvas.get_renderer()).padded(3)  # type: ignore[no-untyped-call]
        places = ((offset, extent.translated(*offset)) for offset in _OFFSETS)
        free = (p for p in places if figure.bbox.count_contains(p[1].corners()) == 4 and not p[1].count_overlaps(taken))
        label.xyann, extent = next(free, ((0, 0), extent))
        taken.append(extent)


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
        _draw_track(plan, cameras)
        for index in (index for index in images if index in cameras.tracked):
            (ahead_x, x), (ahead_y, y) = cameras.poses[index, :2, 2:]
            plan.quiver(x, y, ahead_x, ahead_y, color=_ACCENT, angles="xy", scale=14, width=0.006)
            plan.annotate(str(index), (x, y), xytext=(4, -10), textcoords="offset points", fontsize=9)
        plan.set_title("Cameras, from above")
    return _encoded(figure, ".png")


def _draw_track(plan: Axes, cameras: Cameras) -> None:
    unit = "m" if cameras.metric else "no scale"
    plan.set(aspect="equal", xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    plan.margins(0.05)
    points = np.concatenate([cameras.points(index, about=1500) for index in cameras.spread(40)])
    if len(points):
        low, high = np.percentile(points, [0.5, 99.5], axis=0)
        above_floor = points[:, 2] > low[2] + 0.06 * (high[2] - low[2])
        shown = points[above_floor & ((points >= low - 0.1) & (points <= high + 0.1)).all(axis=1)]
        plan.scatter(shown[:, 0], shown[:, 1], s=1, color="0.8", linewidths=0)
    track = cameras.poses[cameras.tracked, :2, 3]
    plan.plot(track[:, 0], track[:, 1], ":", color="0.4", linewidth=1, label="camera path")


def _draw_asker(plan: Axes, pose: Pose, marked: Sequence[Object]) -> None:
    x, y, heading = pose
    for found in marked:
        plan.plot(*np.transpose([(x, y), found.centre]), "--", color=_ACCENT)
    plan.plot(x, y, "o", color="black", markersize=10, label="you, and where you face")
    plan.quiver(
        x,
        y,
        math.cos(math.radians(heading)),
        math.sin(math.radians(heading)),
        angles="xy",
        scale=14,
        width=0.006,
        zorder=3,
    )


def _encoded(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    try:
        figure.savefig(buffer, format=suffix.lstrip(".") or "png", dpi=100)
    except ValueError as error:
        raise SpatioRouteError(f"Cannot draw a {suffix} file: {error}") from error
    return buffer.getvalue()
