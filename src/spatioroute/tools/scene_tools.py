"""The tools, defined once for LangChain and MCP. Each gives short text for the model, and the full record."""

import functools
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field, ValidationError

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.graph.state import MAX_CHARACTERS, Answer, Failure
from spatioroute.language.measure import describe_object, pose_from
from spatioroute.mapping.names import unnumbered
from spatioroute.mapping.objects import ObjectMap, Pose
from spatioroute.reasoning.viewpoint import DOUBTFUL
from spatioroute.rooms.room import SIDE
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene
from spatioroute.threads import in_thread

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

Reply = tuple[str, dict[str, Any]]

_MOST_LINES = 60


class Standing(BaseModel):
    """A position on the floor, in the scene's frame."""

    x: float = Field(description="Metres.", allow_inf_nan=False)
    y: float = Field(description="Metres.", allow_inf_nan=False)
    heading: float = Field(description="Degrees, anticlockwise from +x.", allow_inf_nan=False)


SceneName = Annotated[str, Field(description="A name from list_scenes.", max_length=500)]
Thing = Annotated[
    str, Field(description='A name such as "chair", or one object, such as "chair 2".', min_length=1, max_length=80)
]
Situation = Annotated[
    str,
    Field(description='Where the asker is, in words: "I am at the table, facing the TV."', max_length=MAX_CHARACTERS),
]
MaybePose = Annotated[Standing | None, Field(description="Where the asker is, if known exactly.")]


def scene_tools(agent: "SpatialAgent") -> list[BaseTool]:
    """Tools that reach the demo, the scenes under the agent's `data`, and those added with `add_scene`."""
    if agent.rooms.supplied:
        agent.rooms.supplied.require_ids()
    box = _Toolbox(agent)
    methods = (
        box.list_scenes,
        box.ask_scene,
        box.list_objects,
        box.locate_object,
        box.count_objects,
        box.measure_distance,
        box.look_at_object,
    )
    return [
        StructuredTool.from_function(
            _reporting(method),
            coroutine=_cancellable(_reporting(method)),
            response_format="content_and_artifact",
            handle_tool_error=True,
            handle_validation_error=_bad_arguments,
        )
        for method in methods
    ]


class _Toolbox:
    def __init__(self, agent: "SpatialAgent") -> None:
        self._agent = agent
        self._room = functools.partial(agent.rooms.get, confined=True)  # A model writes the names.

    def list_scenes(self) -> Reply:
        """List the names of the scenes (rooms) that the other tools accept."""
        names = self._agent.rooms.offered()
        return _brief(names), {"scenes": names}

    def ask_scene(
        self,
        scene: SceneName,
        questions: Annotated[list[str], Field(description="Several at once are faster.", min_length=1, max_length=64)],
        situation: Situation = "",
        pose: MaybePose = None,
    ) -> Reply:
        """Ask questions about a scene in plain English: colours, states, directions, distances, counts."""
        context = {"scene": self._room(scene), "situation": situation, "pose": _pose(pose)}
        return self._ask([context | {"question": question} for question in questions])

    def list_objects(self, scene: SceneName) -> Reply:
        """List the objects found in a scene, with their positions in metres."""
        room = self._room(scene).map()
        numbers = list(range(len(room.objects)))
        return _brief(_described(room, n) for n in numbers) or "No objects were found.", _records(room, numbers)

    def locate_object(self, scene: SceneName, name: Thing, pose: MaybePose = None, situation: Situation = "") -> Reply:
        """Say how far an object is from the asker, and in which direction. Give a pose or a situation."""
        room, (numbers,) = self._find(scene, name)
        where = _pose(pose) or pose_from(self._room(scene).map, situation)
        if where is None:
            raise SpatioRouteError(
                "Give a pose, or a situation that names what the asker stands by and faces (see list_objects)."
            )
        room.require_near(*where[:2])
        return _brief(_described(room, number, where) for number in numbers), _records(room, numbers) | {"pose": where}

    def count_objects(self, scene: SceneName, name: Thing) -> Reply:
        """Count the objects of one kind in a scene. For a colour or another quality, use ask_scene."""
        room, (numbers,) = self._find(scene, name)
        doubtful = sum(room.objects[number].confidence < DOUBTFUL for number in numbers)
        text = f"{len(numbers)} ({doubtful} of them doubtful)" if doubtful else str(len(numbers))
        return text, _records(room, numbers) | {"count": len(numbers)}

    def measure_distance(self, scene: SceneName, first: Thing, second: Thing) -> Reply:
        """Measure the gap in metres between two objects. Where there are several, the nearest pair comes first."""
        room, groups = self._find(scene, first, second)
        gaps = room.gaps_between(*groups)
        gaps[np.equal.outer(*groups)] = np.inf
        if not (count := int(np.isfinite(gaps).sum())):
            raise SpatioRouteError("Those are the same object.")
        shown = min(count, _MOST_LINES)
        nearest = np.argpartition(gaps, shown - 1, axis=None)[:shown]
        pairs = sorted(
            (round(float(gaps[a, b]), 2), room.labels[groups[0][a]], room.labels[groups[1][b]])
            for a, b in zip(*np.unravel_index(nearest, gaps.shape), strict=True)
        )
        text = _brief((f"{a} to {b}: {gap} m" for gap, a, b in pairs), count)
        return text, {"distances": [{"first": a, "second": b, "metres": gap} for gap, a, b in pairs]}

    def look_at_object(
        self,
        scene: SceneName,
        name: Thing,
        question: Annotated[str, Field(description="Asked of that frame alone.")] = "",
    ) -> Reply:
        """Find the frame that best shows an object, and optionally ask a question about that frame."""
        room, (numbers,) = self._find(scene, name)
        if not (seen := [number for number in numbers if room.objects[number].frames]):
            raise SpatioRouteError(f"The map does not say which frames show the {name}. Use ask_scene.")
        index, source = room.objects[seen[0]].frames[0], self._room(scene).scene
        if source is None or not 0 <= index < len(source):
            raise SpatioRouteError(f"The map names frame {index}, which the scene lacks. Use ask_scene.")
        ((index, image),) = source.choose(lambda: [index], SIDE).items()
        text, record = self._ask([{"scene": Scene([image]), "question": question}]) if question.strip() else ("", {})
        picture = {"frame": index, "image": {"base64": Frame.of(image).jpeg, "mime_type": "image/jpeg"}}
        return f"Frame {index} shows {room.labels[seen[0]]} best. {text}".strip(), _records(
            room, seen[:1]
        ) | picture | record

    def _ask(self, questions: list[dict[str, Any]]) -> Reply:
        outcomes = self._agent.batch(questions)
        lines = [
            f"{asked['question'][:200]} {_said(outcome)}".strip()
            for asked, outcome in zip(questions, outcomes, strict=True)
        ]
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            raise SpatioRouteError("\n".join(lines))
        return "\n".join(lines), {"answers": [outcome.model_dump(mode="json") for outcome in outcomes]}

    def _find(self, scene: str, *names: str) -> tuple[ObjectMap, list[list[int]]]:
        kinds = [unnumbered(re.sub(r"^(?:the|an?) ", "", name.strip().lower())) for name in names]
        room = self._room(scene).map(kinds)
        groups = []
        for name, kind in zip(names, kinds, strict=True):
            one = [n for n in room.named(kind) if name.strip().lower().endswith(room.labels[n].lower())]
            groups.append(one if name.strip()[-1:].isdigit() else room.named(kind))
            if not groups[-1]:
                known = ", ".join(sorted({found.name for found in room.objects}))
                raise SpatioRouteError(
                    f"The map has no {name!r}, which does not prove that there is none. It has: {known}. Try ask_scene."
                )
        return room, groups


def _reporting(method: Callable[..., Reply]) -> Callable[..., Reply]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Reply:
        try:
            return method(*args, **kwargs)
        except (SpatioRouteError, OSError) as error:
            raise ToolException(str(error)) from error

    return call


def _cancellable(method: Callable[..., Reply]) -> Callable[..., Awaitable[Reply]]:
    async def call(**arguments: Any) -> Reply:
        return await in_thread(functools.partial(method, **arguments))

    return call


def _bad_arguments(error: Any) -> str:
    return f"Bad argument, {explain(error) if isinstance(error, ValidationError) else error}."


def _pose(standing: Standing | None) -> Pose | None:
    return (standing.x, standing.y, standing.heading) if standing else None


def _said(outcome: Answer | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"Error: {outcome.error}"
    return " ".join(
        [outcome.text, f"(measured; {outcome.evidence})" if outcome.evidence else "(from the frames)", *outcome.notes]
    )


def _described(room: ObjectMap, number: int, pose: Pose | None = None) -> str:
    return room.labels[number] + describe_object(room, number, pose).removeprefix(room.objects[number].name)


def _records(room: ObjectMap, numbers: list[int]) -> dict[str, Any]:
    return {"objects": [{"label": room.labels[n], **room.objects[n].model_dump(mode="json")} for n in numbers]}


def _brief(lines: Iterable[str], total: int | None = None) -> str:
    listed = list(lines)
    more = (total or len(listed)) - _MOST_LINES
    return "\n".join(listed[:_MOST_LINES] + ([f"and {more:,} more"] if more > 0 else []))
