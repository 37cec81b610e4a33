"""What the tools take and give. A model writes the arguments, and reads the text."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field

from spatioroute.geometry.poses import AXES_HELP, Axes, World
from spatioroute.graph.state import MAX_CHARACTERS
from spatioroute.mapping.object_map import ObjectMap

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


def records(object_map: ObjectMap, numbers: Iterable[int]) -> dict[str, Any]:
    rows = [{"label": object_map.labels[n], **object_map.to_record(n), "id": object_map.ids[n]} for n in numbers]
    return {"objects": rows}


def brief(lines: Iterable[str], total: int | None = None) -> str:
    listed = list(lines)
    more = (total or len(listed)) - MOST_LINES
    return "\n".join(listed[:MOST_LINES] + ([f"and {more:,} more"] if more > 0 else []))
