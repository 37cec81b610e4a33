"""The tools that ask about a scene and act on its map: thin layers over the evaluator."""

import functools
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.state import Answer, Failure
from spatioroute.mapping.corrections import USAGE
from spatioroute.mapping.object_map import SURE
from spatioroute.reasoning.queries import call
from spatioroute.reasoning.results import Route
from spatioroute.reasoning.wording.speaker import Speaker
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.scene import Scene
from spatioroute.store.opened import SIDE
from spatioroute.tools.arguments import MOST_LINES, Described, MaybePose, Reply, SceneName, Situation, brief, records
from spatioroute.tools.searching import Search

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent


class Toolbox:
    def __init__(self, agent: "SpatialAgent") -> None:
        self._agent = agent
        self._open = functools.partial(agent.rooms.get, confined=True)  # A model writes the names.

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
        context = {"scene": self._open(scene), "situation": situation, "pose": pose}
        return self._ask([context | {"question": question} for question in questions])

    def list_objects(self, scene: SceneName) -> Reply:
        """List the objects found in a scene, with their positions in metres."""
        object_map = self._open(scene).whole_map()
        indices = range(len(object_map.objects))
        return brief(map(Speaker(object_map).evidence, indices)) or "No objects were found.", records(
            object_map, indices
        )

    def locate_object(
        self, scene: SceneName, name: Described, pose: MaybePose = None, situation: Situation = ""
    ) -> Reply:
        """Say how far an object is from the asker, and in which direction. Give a pose or a situation."""
        search = self._search(scene, name, pose=pose, situation=situation)
        asker, found = search.require_asker(), search.find(name)
        lines = brief(map(Speaker(search.map, asker).evidence, found))
        return lines + search.caveat, records(search.map, found) | {"pose": asker}

    def count_objects(self, scene: SceneName, name: Described) -> Reply:
        """Count the objects of one kind in a scene. For a colour or another quality, use ask_scene."""
        search = self._search(scene, name)
        found = search.list_exactly(name)
        doubtful = sum(search.map.chances[found] < SURE)
        text = f"{len(found)} ({doubtful} of them doubtful)" if doubtful else str(len(found))
        return text, records(search.map, found) | {"count": len(found)}

    def measure_distance(self, scene: SceneName, first: Described, second: Described) -> Reply:
        """Measure the gap in metres between two objects. Where there are several, the nearest pair comes first."""
        search = self._search(scene, first, second)
        object_map, groups = search.map, [search.find(first), search.find(second)]
        gaps = object_map.gaps_between(*groups)
        gaps[np.equal.outer(*groups)] = np.inf
        if not (count := int(np.isfinite(gaps).sum())):
            raise SpatioRouteError("Those are the same object.")
        shown = min(count, MOST_LINES)
        nearest = np.argpartition(gaps, shown - 1, axis=None)[:shown]
        pairs = sorted(
            (round(float(gaps[a, b]), 2), object_map.labels[groups[0][a]], object_map.labels[groups[1][b]])
            for a, b in zip(*np.unravel_index(nearest, gaps.shape), strict=True)
        )
        text = brief((f"{a} to {b}: {gap} m" for gap, a, b in pairs), count) + search.caveat
        return text, {"distances": [{"first": a, "second": b, "metres": gap} for gap, a, b in pairs]}

    def look_at_object(
        self,
        scene: SceneName,
        name: Described,
        question: Annotated[str, Field(description="Asked of that frame alone.")] = "",
    ) -> Reply:
        """Find the frame that best shows an object, and optionally ask a question about that frame."""
        search = self._search(scene, name)
        object_map, numbers = search.map, search.find(name)
        if not (seen := [number for number in numbers if object_map.objects[number].frames]):
            raise SpatioRouteError(f"The map does not say which frames show the {name}. Use ask_scene.")
        index, source = object_map.objects[seen[0]].frames[0], self._open(scene).mapped_scene
        if source is None or not 0 <= index < len(source):
            raise SpatioRouteError(f"The map names frame {index}, which the scene lacks. Use ask_scene.")
        ((index, image),) = source.shown(source.choose(lambda: [index], SIDE)).items()
        text, record = self._ask([{"scene": Scene([image]), "question": question}]) if question.strip() else ("", {})
        picture = {"frame": index, "image": {"base64": Frame.of(image).jpeg, "mime_type": "image/jpeg"}}
        text = f"Frame {index} shows {object_map.labels[seen[0]]} best. {text}{search.caveat}"
        return text.strip(), records(object_map, seen[:1]) | picture | record

    def find_objects(self, scene: SceneName, description: Described, pose: MaybePose = None) -> Reply:
        """Find the objects that fit a description, with their ids and their positions in metres."""
        search = self._search(scene, description, pose=pose)
        found = search.find(description)
        lines = brief(map(Speaker(search.map).evidence, found))
        return lines + search.caveat, records(search.map, found) | {"query": search.restate(description)}

    def plan_route(self, scene: SceneName, to: Described, pose: MaybePose = None, situation: Situation = "") -> Reply:
        """Plan a way over free floor to an object. Gives steps, the corners of the path, and a place to stand."""
        search = self._search(scene, to, pose=pose, situation=situation)
        start, found = search.require_asker(), search.find(to)
        goal = found[int(search.map.gaps(np.array([start[:2]]), found).argmin())]
        measurement = search.measure(call("route", call("me"), search.map.ids[goal]))
        if not isinstance(route := measurement.result, Route):
            raise SpatioRouteError(measurement.sentence)
        (x, y), label = route.corners[-1], search.map.labels[goal]
        text = (
            f"{measurement.sentence} Stand at ({x:z.2f}, {y:z.2f}), heading {route.heading} degrees, to face {label}."
        )
        record = {"route": list(route.corners), "goal": {"x": x, "y": y, "heading": route.heading}}
        return text + search.caveat, records(search.map, [goal]) | record

    def correct_map(
        self, scene: SceneName, correction: Annotated[str, Field(description=f"Such as {USAGE}.", max_length=300)]
    ) -> Reply:
        """Rename, remove, add or nickname one object on a scene's map. The change is kept."""
        opened, data = self._open(scene), self._agent.rooms.data
        file = None if opened.live and opened.live.held else opened.corrections
        if file and not (data and file.resolve().is_relative_to(data.resolve())):
            raise SpatioRouteError("Only a live scene, or one in the data folder, can be corrected from here.")
        line = opened.correct(correction)
        return f"Kept: {line}", {"correction": line}

    def _search(self, scene: str, *descriptions: str, pose: MaybePose = None, situation: str = "") -> Search:
        return Search(self._agent, self._open(scene), descriptions, pose, situation)

    def _ask(self, questions: list[dict[str, Any]]) -> Reply:
        outcomes = self._agent.batch(questions)
        lines = [
            f"{asked['question'][:200]} {_said(outcome)}".strip()
            for asked, outcome in zip(questions, outcomes, strict=True)
        ]
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            raise SpatioRouteError("\n".join(lines))
        return "\n".join(lines), {"answers": [outcome.model_dump(mode="json") for outcome in outcomes]}


def _said(outcome: Answer | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"Error: {outcome.error}"
    grounds = {"geometry": f"(measured; {outcome.evidence})", "vlm": "(from the frames)", "none": ""}[outcome.source]
    if outcome.source == "vlm":
        return " ".join([outcome.sentence, grounds, *outcome.notes])
    return " ".join(
        filter(None, [f"{outcome.text}.", outcome.sentence, "" if outcome.reason else grounds, *outcome.notes])
    )
