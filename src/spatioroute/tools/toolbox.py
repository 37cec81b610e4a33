"""The tools that ask about a scene and act on its map: thin layers over the evaluator."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.state import Answer, Asked, Failure
from spatioroute.mapping.corrections import USAGE, Correction
from spatioroute.mapping.object_map import SURE
from spatioroute.reasoning.queries import REFERENCE, QueryError, call, parse_query
from spatioroute.reasoning.results import Route
from spatioroute.store.opened import OpenScene
from spatioroute.tools.arguments import (
    MOST_LINES,
    Described,
    MaybePose,
    Reply,
    SceneName,
    Situation,
    brief,
    list_lines,
    records,
)
from spatioroute.tools.searching import Search

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent


_asked: ContextVar[tuple[OpenScene, Asked] | None] = ContextVar("asked", default=None)
_EXAMPLES = """count(objects("chair", not(near("table")))); distance(me, "door"); height("chair 2");
name(objects(bearing(left), most(height))); is("lamp", on("desk")); size("kitchen");
at("sink"); face("door"); direction("bed")"""


@contextmanager
def asking_about(opened: OpenScene, asked: Asked) -> Iterator[None]:
    """Let the tools reach the scene of a question, wherever it lies, and take its asker where a call gives none."""
    token = _asked.set((opened, asked))
    try:
        yield
    finally:
        _asked.reset(token)


class SceneTools:
    """What all the tools share."""

    def __init__(self, agent: "SpatialAgent") -> None:
        self._agent = agent.with_policy("geometry", edits=agent.policy.edits) if agent.policy.planning else agent

    def _open(self, scene: str) -> OpenScene:
        if (asked := _asked.get()) and scene == asked[1]["scene"]:
            live = asked[0].live
            return self._agent.rooms.get(live.scene) if live and live.held else asked[0]  # It may have been corrected.
        return self._agent.rooms.get(scene, confined=True)  # A model writes the names.

    def _locate_asker(self, scene: str, pose: Any, situation: str) -> dict[str, Any]:
        if (asked := _asked.get()) and scene == asked[1]["scene"] and pose is None and not situation:
            pose, situation = asked[1]["pose"], asked[1]["situation"]
        return {"pose": pose, "situation": situation}

    def _search(self, scene: str, *descriptions: str, pose: MaybePose = None, situation: str = "") -> Search:
        return Search(self._agent, self._open(scene), descriptions, **self._locate_asker(scene, pose, situation))

    def _correct(self, scene: str, correction: Correction | str) -> str:
        opened, data = self._open(scene), self._agent.rooms.data
        if not self._agent.policy.edits:
            raise SpatioRouteError("The map may not be changed in this run.")
        file = None if opened.live and opened.live.held else opened.corrections
        if file and not (data and file.resolve().is_relative_to(data.resolve())):
            raise SpatioRouteError("Only a live scene, or one in the data folder, can be corrected from here.")
        return opened.correct(correction)

    def _ask(self, questions: list[dict[str, Any]], agent: "SpatialAgent") -> Reply:
        outcomes = agent.batch(questions)
        lines = [
            f"{asked['question'][:200]} {_said(outcome)}".strip()
            for asked, outcome in zip(questions, outcomes, strict=True)
        ]
        if all(isinstance(outcome, Failure) for outcome in outcomes):
            raise SpatioRouteError("\n".join(lines))
        return "\n".join(lines), {"answers": [outcome.model_dump(mode="json") for outcome in outcomes]}


class Toolbox(SceneTools):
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
        context = {"scene": self._open(scene), **self._locate_asker(scene, pose, situation)}
        return self._ask([context | {"question": question} for question in questions], self._agent)

    def query_scene(
        self,
        scene: SceneName,
        query: Annotated[
            str, Field(description=f'Such as: {_EXAMPLES}. "help" lists every operator.', max_length=2000)
        ],
        pose: MaybePose = None,
        situation: Situation = "",
    ) -> Reply:
        """Measure an exact query on the map. Unlike ask_scene, it cannot be misread, and it never looks at pictures."""
        if query.strip(" \"'").lower() == "help":
            lines = [f"{signature}: {meaning}" for group in REFERENCE.values() for signature, meaning in group.items()]
            return "\n".join(lines), {"operators": REFERENCE}
        try:
            parsed = parse_query(query)
        except QueryError as error:
            raise SpatioRouteError(f'{error} The query "help" lists every operator.') from error
        if not parsed.questions:
            raise SpatioRouteError("That only says where the asker is. Add what to measure, after a semicolon.")
        context = {"scene": self._open(scene), **self._locate_asker(scene, pose, situation)}
        answer = self._agent.measure(parsed, context)
        return _said(answer), answer.model_dump(mode="json")

    def list_objects(self, scene: SceneName) -> Reply:
        """List the mapped objects. The map misses things, and its colours and supports are rough: look to be sure."""
        object_map = self._open(scene).whole_map()
        indices = range(len(object_map.objects))
        lines = [list_lines(object_map, indices) or "No objects were found.", *object_map.notes]
        return "\n".join(lines), records(object_map, indices)

    def locate_object(
        self, scene: SceneName, name: Described, pose: MaybePose = None, situation: Situation = ""
    ) -> Reply:
        """Say how far an object is from the asker, and in which direction. Give a pose or a situation."""
        search = self._search(scene, name, pose=pose, situation=situation)
        asker, found = search.require_asker(), search.find(name)
        lines = list_lines(search.map, found, asker)
        stands = f"\nThe asker is at ({asker[0]:z.1f}, {asker[1]:z.1f}), heading {asker[2]:z.0f} degrees from +x."
        return lines + stands * (pose is None) + search.caveat, records(search.map, found) | {"pose": asker}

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

    def find_objects(self, scene: SceneName, description: Described, pose: MaybePose = None) -> Reply:
        """Find the objects that fit a description, with their ids and their positions in metres."""
        search = self._search(scene, description, pose=pose)
        found = search.find(description)
        lines = list_lines(search.map, found)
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
        line = self._correct(scene, correction)
        return f"Kept: {line}", {"correction": line}


def _said(outcome: Answer | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"Error: {outcome.error}"
    grounds = {"geometry": f"(measured; {outcome.evidence})", "vlm": "(from the frames)"}.get(outcome.source, "")
    if outcome.source == "vlm":
        return " ".join([outcome.sentence, grounds, *outcome.notes])
    return " ".join(
        filter(None, [f"{outcome.text}.", outcome.sentence, "" if outcome.reason else grounds, *outcome.notes])
    )
