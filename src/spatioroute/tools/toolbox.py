"""The tools that ask about a scene and act on its map: thin layers over the typed query."""

import functools
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry.poses import Pose
from spatioroute.graph.measuring import DOUBT, SURE
from spatioroute.graph.state import Answer, Failure
from spatioroute.language.reader import read_thing
from spatioroute.language.situation import read_situation
from spatioroute.mapping.corrections import USAGE
from spatioroute.mapping.objects import ObjectMap
from spatioroute.reasoning.placing import place
from spatioroute.reasoning.query import Kind, Query, Stance, Thing
from spatioroute.reasoning.rules.verdict import offset_of
from spatioroute.reasoning.rules.ways import floor_of
from spatioroute.reasoning.solve import evidence_of, find, solve
from spatioroute.reasoning.viewpoint import Unmeasurable
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene
from spatioroute.store.asker import locate_asker
from spatioroute.store.opened import SIDE
from spatioroute.tools.arguments import (
    MOST_LINES,
    Described,
    MaybePose,
    Reply,
    SceneName,
    Situation,
    brief,
    records,
)

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

_DOUBTFUL = 0.8  # The chance that an object is really there.


class Toolbox:
    def __init__(self, agent: "SpatialAgent") -> None:
        self._agent = agent
        self._room = functools.partial(agent.rooms.get, confined=True)  # A model writes the names.

    def list_scenes(self) -> Reply:
        """List the names of the scenes (rooms) that the other tools accept."""
        names = self._agent.rooms.offered()
        return brief(names), {"scenes": names}

    def ask_scene(
        self,
        scene: SceneName,
        questions: Annotated[list[str], Field(description="Several at once are faster.", min_length=1, max_length=64)],
        situation: Situation = "",
        pose: MaybePose = None,
    ) -> Reply:
        """Ask questions about a scene in plain English: colours, states, directions, distances, counts."""
        context = {"scene": self._room(scene), "situation": situation, "pose": pose}
        return self._ask([context | {"question": question} for question in questions])

    def list_objects(self, scene: SceneName) -> Reply:
        """List the objects found in a scene, with their positions in metres."""
        room = self._room(scene).whole_map()
        numbers = list(range(len(room.objects)))
        return brief(evidence_of(room, n, None) for n in numbers) or "No objects were found.", records(room, numbers)

    def locate_object(
        self, scene: SceneName, name: Described, pose: MaybePose = None, situation: Situation = ""
    ) -> Reply:
        """Say how far an object is from the asker, and in which direction. Give a pose or a situation."""
        room, numbers, where = self._find_from(scene, name, pose, situation)
        room.require_near(*where[:2])
        return brief(evidence_of(room, number, where) for number in numbers), records(room, numbers) | {"pose": where}

    def count_objects(self, scene: SceneName, name: Described) -> Reply:
        """Count the objects of one kind in a scene. For a colour or another quality, use ask_scene."""
        room, (numbers,) = self._find(scene, name)
        doubtful = sum(room.objects[number].chance < _DOUBTFUL for number in numbers)
        text = f"{len(numbers)} ({doubtful} of them doubtful)" if doubtful else str(len(numbers))
        return text, records(room, numbers) | {"count": len(numbers)}

    def measure_distance(self, scene: SceneName, first: Described, second: Described) -> Reply:
        """Measure the gap in metres between two objects. Where there are several, the nearest pair comes first."""
        room, groups = self._find(scene, first, second)
        gaps = room.gaps_between(*groups)
        gaps[np.equal.outer(*groups)] = np.inf
        if not (count := int(np.isfinite(gaps).sum())):
            raise SpatioRouteError("Those are the same object.")
        shown = min(count, MOST_LINES)
        nearest = np.argpartition(gaps, shown - 1, axis=None)[:shown]
        pairs = sorted(
            (round(float(gaps[a, b]), 2), room.labels[groups[0][a]], room.labels[groups[1][b]])
            for a, b in zip(*np.unravel_index(nearest, gaps.shape), strict=True)
        )
        text = brief((f"{a} to {b}: {gap} m" for gap, a, b in pairs), count)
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
        index, source = room.objects[seen[0]].frames[0], self._room(scene).mapped_scene
        if source is None or not 0 <= index < len(source):
            raise SpatioRouteError(f"The map names frame {index}, which the scene lacks. Use ask_scene.")
        ((index, image),) = source.shown(source.choose(lambda: [index], SIDE)).items()
        text, record = self._ask([{"scene": Scene([image]), "question": question}]) if question.strip() else ("", {})
        picture = {"frame": index, "image": {"base64": Frame.of(image).jpeg, "mime_type": "image/jpeg"}}
        text = f"Frame {index} shows {room.labels[seen[0]]} best. {text}"
        return text.strip(), records(room, seen[:1]) | picture | record

    def find_objects(self, scene: SceneName, description: Described, pose: MaybePose = None) -> Reply:
        """Find the objects that fit a description, with their ids and their positions in metres."""
        room, (numbers,) = self._find(scene, description, pose=pose)
        return brief(evidence_of(room, number, None) for number in numbers), records(room, numbers)

    def plan_route(self, scene: SceneName, to: Described, pose: MaybePose = None, situation: Situation = "") -> Reply:
        """Plan a way over free floor to an object. Gives steps, the corners of the path, and a place to stand."""
        room, numbers, start = self._find_from(scene, to, pose, situation)
        goal = numbers[int(room.gaps(np.array([start[:2]]), numbers).argmin())]
        try:
            floor_of(room)
            verdict = solve(room, Query(Kind.ROUTE, (Thing((room.names[goal],), id=room.ids[goal]),)), start).verdict
        except Unmeasurable as error:
            raise SpatioRouteError(error.sentence) from error
        x, y = verdict.route[-1]
        heading = round(offset_of(room, goal, (x, y, 0))[1])
        text = (
            f"{verdict.sentence} Stand at ({x:z.2f}, {y:z.2f}), heading {heading} degrees, to face {room.labels[goal]}."
        )
        return text, records(room, [goal]) | {
            "route": list(verdict.route),
            "goal": {"x": x, "y": y, "heading": heading},
        }

    def correct_map(
        self, scene: SceneName, correction: Annotated[str, Field(description=f"Such as {USAGE}.", max_length=300)]
    ) -> Reply:
        """Rename, remove, add or nickname one object on a scene's map. The change is kept."""
        room, data = self._room(scene), self._agent.rooms.data
        file = None if room.live and room.live.held else room.corrections
        if file and not (data and file.resolve().is_relative_to(data.resolve())):
            raise SpatioRouteError("Only a live scene, or one in the data folder, can be corrected from here.")
        line = room.correct(correction)
        return f"Kept: {line}", {"correction": line}

    def _find_from(self, scene: str, name: str, pose: MaybePose, situation: str) -> tuple[ObjectMap, list[int], Pose]:
        """Return the asker's storey, the objects on it that `name` means, and the asker, who must be known."""
        opened, thing, stance = self._room(scene), read_thing(name), read_situation("" if pose else situation)
        room, where = locate_asker(opened, opened.map([*_names(thing), *(clue.name for clue in stance.clues)]), pose)
        if where is None or stance.clues:
            where = _placed(room, stance)
        return room, _meant(room, name, thing, where), where

    def _ask(self, questions: list[dict[str, Any]]) -> Reply:
        outcomes = self._agent.batch(questions)
        lines = [
            f"{asked['question'][:200]} {_said(outcome)}".strip()
            for asked, outcome in zip(questions, outcomes, strict=True)
        ]
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            raise SpatioRouteError("\n".join(lines))
        return "\n".join(lines), {"answers": [outcome.model_dump(mode="json") for outcome in outcomes]}

    def _find(self, scene: str, *names: str, pose: MaybePose = None) -> tuple[ObjectMap, list[list[int]]]:
        opened, things = self._room(scene), [read_thing(name) for name in names]
        room, where = locate_asker(opened, opened.map(name for thing in things for name in _names(thing)), pose)
        return room, [_meant(room, name, thing, where) for name, thing in zip(names, things, strict=True)]


def _names(thing: Thing | None) -> list[str]:
    return [name for part in thing.parts() for name in part.names] if thing else []


def _meant(room: ObjectMap, name: str, thing: Thing | None, pose: Pose | None) -> list[int]:
    found = room.labelled(name)
    try:
        # The only plain chair has the label "chair", but that name takes in office chairs too.
        if all(room.labels[number] == room.objects[number].name == name.lower() for number in found):
            found = list(dict.fromkeys([*found, *(find(room, thing, pose) if thing else room.named(name))]))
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
    poses = place(room, stance)
    if poses and poses.oriented and poses.doubt <= DOUBT and (likeliest := poses.likeliest())[1] >= SURE:
        return likeliest[0]
    raise SpatioRouteError(
        "Give a pose, or a situation that names what the asker stands by and faces (see list_objects)."
    )


def _said(outcome: Answer | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"Error: {outcome.error}"
    grounds = {"geometry": f"(measured; {outcome.evidence})", "vlm": "(from the frames)", "none": ""}[outcome.source]
    if outcome.source == "vlm":
        return " ".join([outcome.sentence, grounds, *outcome.notes])
    return " ".join(
        filter(None, [f"{outcome.text}.", outcome.sentence, "" if outcome.reason else grounds, *outcome.notes])
    )
