"""The tools, defined once for LangChain and MCP. Each gives short text for the model, and the full record."""

import functools
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field, ValidationError

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.graph.measuring import SURE
from spatioroute.graph.state import MAX_CHARACTERS, Answer, Failure
from spatioroute.language.reader import read_thing
from spatioroute.language.situation import read_situation
from spatioroute.mapping.objects import ObjectMap, Pose
from spatioroute.reasoning.placing import place
from spatioroute.reasoning.query import Stance, Thing
from spatioroute.reasoning.solve import evidence_of, find
from spatioroute.reasoning.viewpoint import Unmeasurable
from spatioroute.rooms.room import SIDE
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene
from spatioroute.threads import in_thread

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

Reply = tuple[str, dict[str, Any]]

_MOST_LINES = 60
_DOUBTFUL = 0.8  # The chance that an object is really there.


class Standing(BaseModel):
    """A position on the floor, in the scene's frame."""

    x: float = Field(description="Metres.", allow_inf_nan=False)
    y: float = Field(description="Metres.", allow_inf_nan=False)
    heading: float = Field(description="Degrees, anticlockwise from +x.", allow_inf_nan=False)


SceneName = Annotated[str, Field(description="A name from list_scenes.", max_length=500)]
Described = Annotated[
    str,
    Field(
        description='Such as "chair", "chair 2", "the chair next to the desk" or "something to sit on".',
        min_length=1,
        max_length=200,
    ),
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
        return _brief(evidence_of(room, n, None) for n in numbers) or "No objects were found.", _records(room, numbers)

    def locate_object(
        self, scene: SceneName, name: Described, pose: MaybePose = None, situation: Situation = ""
    ) -> Reply:
        """Say how far an object is from the asker, and in which direction. Give a pose or a situation."""
        stance = read_situation(situation)
        where = _pose(pose) or _placed(self._room(scene).map(clue.name for clue in stance.clues), stance)
        room, (numbers,) = self._find(scene, name, pose=where)
        room.require_near(*where[:2])
        return _brief(evidence_of(room, number, where) for number in numbers), _records(room, numbers) | {"pose": where}

    def count_objects(self, scene: SceneName, name: Described) -> Reply:
        """Count the objects of one kind in a scene. For a colour or another quality, use ask_scene."""
        room, (numbers,) = self._find(scene, name)
        doubtful = sum(room.objects[number].chance < _DOUBTFUL for number in numbers)
        text = f"{len(numbers)} ({doubtful} of them doubtful)" if doubtful else str(len(numbers))
        return text, _records(room, numbers) | {"count": len(numbers)}

    def measure_distance(self, scene: SceneName, first: Described, second: Described) -> Reply:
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
        name: Described,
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

    def _find(self, scene: str, *names: str, pose: Pose | None = None) -> tuple[ObjectMap, list[list[int]]]:
        things = [read_thing(name) for name in names]
        room = self._room(scene).map(n for thing in things if thing for part in thing.parts() for n in part.names)
        return room, [_meant(room, name, thing, pose) for name, thing in zip(names, things, strict=True)]


def _meant(room: ObjectMap, name: str, thing: Thing | None, pose: Pose | None) -> list[int]:
    found = [number for number, label in enumerate(room.labels) if label.lower() == name.strip().lower()]
    try:
        found = found or (find(room, thing, pose) if thing else room.named(name))
    except Unmeasurable as error:
        if error.reason != "not_found":
            raise SpatioRouteError(f"{name!r} depends on where the asker is. Use locate_object.") from error
    if not found:
        known = ", ".join(sorted({mapped.name for mapped in room.objects}))
        raise SpatioRouteError(
            f"The map has no {name!r}, which does not prove that there is none. It has: {known}. Try ask_scene."
        )
    return found


def _placed(room: ObjectMap, stance: Stance) -> Pose:
    if (poses := place(room, stance)) and poses.oriented and (likeliest := poses.likeliest())[1] >= SURE:
        return likeliest[0]
    raise SpatioRouteError(
        "Give a pose, or a situation that names what the asker stands by and faces (see list_objects)."
    )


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
    grounds = {"geometry": f"(measured; {outcome.evidence})", "vlm": "(from the frames)", "none": ""}[outcome.source]
    if outcome.source == "vlm":
        return " ".join([outcome.sentence, grounds, *outcome.notes])
    return " ".join(
        filter(None, [f"{outcome.text}.", outcome.sentence, "" if outcome.reason else grounds, *outcome.notes])
    )


def _records(room: ObjectMap, numbers: list[int]) -> dict[str, Any]:
    return {"objects": [{"label": room.labels[n], **room.objects[n].model_dump(mode="json")} for n in numbers]}


def _brief(lines: Iterable[str], total: int | None = None) -> str:
    listed = list(lines)
    more = (total or len(listed)) - _MOST_LINES
    return "\n".join(listed[:_MOST_LINES] + ([f"and {more:,} more"] if more > 0 else []))
