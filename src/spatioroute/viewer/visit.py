"""What the page can do with its one scene. Each call gives what is sent back."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.errors import SpatioRouteError
from spatioroute.geometry.poses import Pose
from spatioroute.graph.state import MAX_CHARACTERS
from spatioroute.language.situation import read_situation
from spatioroute.mapping.closeups import closeups
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.objects import Object, ObjectMap
from spatioroute.pages import drawn
from spatioroute.reasoning.query import Kind, Query
from spatioroute.reasoning.solve import solve
from spatioroute.reasoning.viewpoint import Unmeasurable
from spatioroute.scenes.frames import Frame
from spatioroute.store.opened import SIDE, OpenScene

_SHOWN_FRAMES, _BEST_VIEWS = 8, 3


class Placing(BaseModel):
    situation: str = Field("", max_length=MAX_CHARACTERS)
    pose: Pose | None = None


class Asking(Placing):
    question: str
    history: list[tuple[str, str]] = Field([], max_length=100)


class Choosing(BaseModel):
    id: str


class Correcting(Choosing):
    name: str | None = Field(None, min_length=1)  # Without one, it is removed.


class Visit:
    def __init__(self, agent: SpatialAgent, scene: str) -> None:
        self._agent, self._name = agent, scene
        agent.rooms.get(scene)  # A mistyped name is refused before anything is served.

    def scene(self) -> dict[str, Any]:
        source = self._room().scene
        return {
            "name": self._name,
            "frames": _pictures(source.shown(source.sample(_SHOWN_FRAMES, SIDE))) if source else [],
        }

    def map(self) -> dict[str, Any]:
        room = self._room().whole_map()
        objects = [_listed(room, number) for number in room.things]
        return {"objects": objects, "plan": _plan(room.plan), "pose": room.here, "notes": list(room.notes)}

    def place(self, given: Placing) -> dict[str, Any]:
        stance = read_situation(given.situation)
        room = self._room().map(clue.name for clue in stance.clues)
        try:
            solution = solve(room, Query(Kind.POSITION), given.pose or stance)
        except Unmeasurable as error:
            raise SpatioRouteError(error.sentence) from error
        verdict, oriented = solution.verdict, bool(given.pose or stance.oriented)
        return {
            "pose": verdict.pose,
            "sentence": verdict.sentence,
            "chance": min(verdict.chance * (1 - solution.doubt), solution.confidence),
            "oriented": oriented,
        }

    def ask(self, given: Asking) -> dict[str, Any]:
        room = self._room()
        answer = self._agent.invoke({"scene": room, **given.model_dump()})
        meant = [Object(**found) for found in answer.objects]
        images = {}
        if answer.source == "vlm" and answer.frames and (scene := room.scene):
            close = meant and meant[0].frames
            images = self._views(room, meant[0], 1) if close else scene.shown(scene.read(answer.frames, SIDE))
        outlines = [drawn(found, found.name) for found in meant]
        return answer.model_dump(mode="json", exclude={"prompt"}) | {"objects": outlines, "pictures": _pictures(images)}

    def views(self, given: Choosing) -> dict[str, Any]:
        room = self._room()
        mapped = room.whole_map()
        if given.id not in mapped.ids:
            raise SpatioRouteError(f"The map no longer has {given.id!r}.")
        return {"pictures": _pictures(self._views(room, mapped.objects[mapped.ids.index(given.id)], _BEST_VIEWS))}

    def correct(self, given: Correcting) -> dict[str, Any]:
        room = self._room()
        line = room.correct(f"rename {given.id} to {given.name}" if given.name else f"remove {given.id}")
        return {"line": line, "file": str(room.corrections)}

    def _room(self) -> OpenScene:
        return self._agent.rooms.get(self._name)

    @staticmethod
    def _views(room: OpenScene, found: Object, count: int) -> dict[int, Image.Image]:
        return closeups(scene, found, count, SIDE) if (scene := room.mapped_scene) else {}


def _listed(room: ObjectMap, number: int) -> dict[str, Any]:
    found = room.objects[number]
    size = " by ".join(f"{side:.1f}" for side in (found.sides[:2].max(), found.sides[:2].min(), found.sides[2]))
    hedge = "At least " if found.partial else "About " if found.frames else ""
    about = f"{hedge}{size} m. {found.chance:.0%} sure that it is there."
    label = " / ".join([room.labels[number], *found.nicknames])
    return drawn(found, label) | {"id": room.ids[number], "name": found.name, "about": about}


def _plan(plan: FloorPlan) -> dict[str, Any] | None:
    if not len(known := plan.centres[plan.cells != Cell.UNSEEN]):
        return None
    opacity = np.rot90(plan.cells != Cell.UNSEEN).astype(np.uint8) * 255
    Image.fromarray(np.dstack([plan.picture(), opacity])).save(png := io.BytesIO(), "PNG")
    width, height = np.multiply(plan.cells.shape, plan.step).tolist()
    return {
        "src": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
        "left": float(plan.origin[0]),
        "top": float(plan.origin[1]) + height,
        "width": width,
        "height": height,
        "known": [known.min(axis=0).tolist(), known.max(axis=0).tolist()],
    }


def _pictures(images: dict[int, Image.Image]) -> list[dict[str, str]]:
    return [
        {"src": f"data:image/jpeg;base64,{Frame.of(image).jpeg}", "alt": f"Frame {index}"}
        for index, image in images.items()
    ]
