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
from spatioroute.graph.asking import prepare_evaluator
from spatioroute.graph.state import MAX_CHARACTERS
from spatioroute.language.situation import read_stance
from spatioroute.mapping.closeups import closeups
from spatioroute.mapping.corrections import Name, Remove, Rename, Target, fingerprint
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.objects import Object
from spatioroute.pages import drawn
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.queries import Query, call
from spatioroute.reasoning.wording.phrases import explain_cause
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
    id: str = Field(min_length=1)
    fingerprint: str = Field(min_length=1)  # The object as the page shows it. Its id may have passed to another since.


class Correcting(Choosing):
    name: Name | None = None  # Without one, it is removed.


class Visit:
    def __init__(self, agent: SpatialAgent, scene: str) -> None:
        self._agent, self._name = agent, scene
        agent.rooms.get(scene)  # A mistyped name is refused before anything is served.

    def scene(self) -> dict[str, Any]:
        source = self._open().scene
        return {
            "name": self._name,
            "frames": _pictures(source.shown(source.sample(_SHOWN_FRAMES, SIDE))) if source else [],
        }

    def map(self) -> dict[str, Any]:
        mapped = self._open().whole_map().storey_maps[0]
        objects = [_describe(mapped, index) for index in mapped.things]
        return {"objects": objects, "plan": _plan(mapped.plan), "pose": mapped.here, "notes": list(mapped.notes)}

    def place(self, given: Placing) -> dict[str, Any]:
        where, stance = call("where", call("me")), read_stance(given.situation, self._agent.parser)
        try:
            evaluator = prepare_evaluator(
                self._open(), self._agent.solver, [Query((where,))], given.pose, stance, given.situation
            )
            measurement = evaluator.answer(where)
        except Unmeasurable as error:
            raise SpatioRouteError(explain_cause(error)) from error
        return {
            "pose": measurement.pose,
            "sentence": measurement.sentence,
            "chance": measurement.result.agreement * measurement.pose_probability,
            "oriented": measurement.oriented,
        }

    def ask(self, given: Asking) -> dict[str, Any]:
        opened = self._open()
        answer = self._agent.invoke({"scene": opened, **given.model_dump()})
        meant = [Object(**found) for found in answer.objects]
        images = {}
        if answer.source == "vlm" and answer.frames and (scene := opened.scene):
            close = meant and meant[0].frames
            images = self._views(opened, meant[0], 1) if close else scene.shown(scene.read(answer.frames, SIDE))
        outlines = [drawn(found, found.name) for found in meant]
        return answer.model_dump(mode="json", exclude={"prompt"}) | {"objects": outlines, "pictures": _pictures(images)}

    def views(self, given: Choosing) -> dict[str, Any]:
        opened = self._open()
        mapped = opened.whole_map()
        for index, found in enumerate(mapped.objects):
            if fingerprint(mapped, index) == given.fingerprint:
                return {"pictures": _pictures(self._views(opened, found, _BEST_VIEWS))}
        raise SpatioRouteError(f"The map no longer has {given.id!r}.")

    def correct(self, given: Correcting) -> dict[str, Any]:
        opened, target = self._open(), Target(given.id)
        line = opened.correct(Rename(target, given.name) if given.name else Remove(target), given.fingerprint)
        return {"line": line, "file": str(opened.corrections)}

    def _open(self) -> OpenScene:
        return self._agent.rooms.get(self._name)

    @staticmethod
    def _views(opened: OpenScene, found: Object, count: int) -> dict[int, Image.Image]:
        return closeups(scene, found, count, SIDE) if (scene := opened.mapped_scene) else {}


def _describe(mapped: ObjectMap, index: int) -> dict[str, Any]:
    found = mapped.objects[index]
    size = " by ".join(f"{side:.1f}" for side in (found.sides[:2].max(), found.sides[:2].min(), found.sides[2]))
    hedge = "At least " if found.partial else "About " if found.frames else ""
    about = f"{hedge}{size} m. {found.chance:.0%} sure that it is there."
    label = " / ".join([mapped.labels[index], *found.nicknames])
    identity = {"id": mapped.ids[index], "fingerprint": fingerprint(mapped, index)}
    return drawn(found, label) | identity | {"name": found.name, "about": about}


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
