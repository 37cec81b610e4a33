"""What the tools take and give. A model writes the arguments, and reads the text."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, Field

from spatioroute.geometry.poses import AXES_HELP, Axes, Pose, World
from spatioroute.graph.state import MAX_CHARACTERS
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.grounding.colors import NAMES as COLOR_NAMES
from spatioroute.reasoning.grounding.colors import name_colors
from spatioroute.reasoning.wording.speaker import Speaker

Reply = tuple[str, dict[str, Any]]  # Short text for the model, and the full record.

MOST_LINES = 60


class Standing(BaseModel):
    """A position on the floor, in the scene's frame."""

    x: float = Field(description="Metres.", allow_inf_nan=False)
    y: float = Field(description="Metres.", allow_inf_nan=False)
    heading: float = Field(description="Degrees, anticlockwise from +x.", allow_inf_nan=False)
    height: float | None = Field(None, description="z in metres, which picks a storey.", allow_inf_nan=False)


class _Rotated(BaseModel):
    axes: Axes | None = Field(None, description=f"Needed unless it is an upright body or camera: {AXES_HELP}.")
    world: World | None = Field(None, description="The world of the scene's own poses, or that of its map.")


class Wrapped(_Rotated):
    """A pose with its axes."""

    pose: list[list[float]] | list[float] = Field(
        description="A 4x4 matrix to the world, or a position and an x, y, z, w quaternion.",
        validation_alias=AliasChoices("pose", "matrix"),
    )


class Placement(_Rotated):
    """A pose as ROS gives it."""

    position: list[float] | dict[str, float] = Field(description="x, y and z in metres.")
    orientation: list[float] | dict[str, float] = Field(description="A quaternion: x, y, z and w.")


AnyPose = Standing | Placement | Wrapped | list[list[float]] | list[float]
SceneName = Annotated[str, Field(description="A name from list_scenes.", max_length=500)]
Described = Annotated[
    str,
    Field(
        description='Such as "chair", "chair 2", "the chair next to the desk" or "something to sit on".',
        min_length=1,
        max_length=600,
    ),
]
Situation = Annotated[
    str,
    Field(description='Where the asker is, in words: "I am at the table, facing the TV."', max_length=MAX_CHARACTERS),
]
MaybePose = Annotated[AnyPose | None, Field(description="Where the asker is, if known exactly. A live scene knows.")]


def _check_box(box: list[float]) -> list[float]:
    if not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise ValueError(
            "give left, top, right and bottom as fractions from 0 to 1, with left < right and top < bottom"
        )
    return box


FrameNumber = Annotated[int, Field(description="As search_frames gives it. The first is 0.", ge=0)]
PictureBox = Annotated[
    list[float],
    Field(description="Left, top, right and bottom, as fractions of the whole frame.", min_length=4, max_length=4),
    AfterValidator(_check_box),
]


def describe_object(object_map: ObjectMap, index: int, pose: Pose | None = None) -> str:
    """Return one line with all that a planner needs of an object. With a pose, its place is given from there."""
    found, support = object_map.objects[index], object_map.support_of(index)
    short, long = sorted(found.sides[:2])
    size = f"{'at least ' * found.partial}{long:.2f} by {short:.2f} m, and {found.sides[2]:.2f} m tall"
    parts = [Speaker(object_map, pose).evidence(index), size]
    if support != "floor":
        parts.append(f"{max(found.min[2] - object_map.floor, 0):.2f} m up")
    if support is not None:
        parts.append(f"on {object_map.labels[support] if isinstance(support, int) else f'the {support}'}")
    if found.rgb:
        parts.append(f"mean colour {COLOR_NAMES[name_colors(object_map, [index])[0].argmax()]}")
    if len(object_map.rooms) > 1 and (room := object_map.rooms.around(index)):
        parts.append(f"in {room.id}")
    if found.chance < 1:
        parts.append(f"{found.chance:.0%} sure")
    if others := [name for name, _ in found.other_names[:2]]:
        parts.append(f"or else: {', '.join(others)}")
    return "; ".join(parts)


def list_lines(object_map: ObjectMap, indices: Sequence[int], pose: Pose | None = None) -> str:
    return brief((describe_object(object_map, index, pose) for index in indices[:MOST_LINES]), len(indices))


def records(object_map: ObjectMap, numbers: Iterable[int]) -> dict[str, Any]:
    rows = [{"label": object_map.labels[n], **object_map.to_record(n), "id": object_map.ids[n]} for n in numbers]
    return {"objects": rows}


def brief(lines: Iterable[str], total: int | None = None) -> str:
    listed = list(lines)
    more = (total or len(listed)) - MOST_LINES
    return "\n".join(listed[:MOST_LINES] + ([f"and {more:,} more"] if more > 0 else []))
