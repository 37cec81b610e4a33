"""The tools that show a scene's frames, search them, and turn what they show into places."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import numpy as np
from PIL import Image, ImageOps
from pydantic import Field

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Boxes, triple
from spatioroute.mapping import sightings
from spatioroute.mapping.closeups import crop_around, frame_object
from spatioroute.mapping.corrections import Add
from spatioroute.mapping.locating import locate_box
from spatioroute.mapping.objects import Object
from spatioroute.reasoning.wording.speaker import Speaker
from spatioroute.scenes.scene import Scene
from spatioroute.store.opened import SIDE, OpenScene
from spatioroute.tools.arguments import (
    Described,
    FrameNumber,
    MaybePose,
    PictureBox,
    Reply,
    SceneName,
    Situation,
    describe_object,
    records,
)
from spatioroute.tools.pictures import attach, draw_labels, join_pictures, label_objects
from spatioroute.tools.toolbox import SceneTools

Asked = Annotated[str, Field(description="A small VLM answers it from this picture. Leave it out if you see pictures.")]

_CHECKED, _GIVEN = 24, 6  # The frames that the matcher checks in a search, and those that are given.
_TRUST, _WEAK = 1.0, 0.2  # The matcher ranks better than it decides. With this weight, a lower score is weak.
_FAINT = 0.03  # A sighting with under this share of the best score is left out.
_OVERVIEW, _NEIGHBOURS = 12, 4
_SAME_THING = 0.5  # Metres between two sightings.
_ZOOMED_SIDE = 2048  # Pixels at which a frame is read, before a part is cut from it.


class Seeing(SceneTools):
    def search_frames(
        self,
        scene: SceneName,
        text: Annotated[
            str, Field(description='A thing, in a few words: "red mug". Empty gives an overview.', max_length=200)
        ],
    ) -> Reply:
        """Find the frames that show a thing, on the map or not. Gives their numbers, boxes and pictures."""
        opened = self._open(scene)
        source = _require_frames(opened)
        if not text.strip():
            images = source.shown(source.sample(_OVERVIEW, SIDE))
            sheet = join_pictures([(image, [(f"frame {index}", None)]) for index, image in images.items()], 4)
            said = f"Frames {', '.join(map(str, images))}, evenly spread over all {len(source)}."
            return said, {"frames": [{"frame": index} for index in images]} | attach(sheet)
        frames = sightings.list_searched_frames(source)
        if not (found := sightings.search_frames(source, frames, text, opened.models, _CHECKED, trust=_TRUST)):
            return f"No frame shows {text!r}.", {"frames": []}
        weak, places = sightings.rate_sightings(found) < _WEAK, _place_sightings(source, found)
        given = _put_distinct_first([own for own in found if own.score >= _FAINT * found[0].score], places)[:_GIVEN]
        lines = [
            f"frame {own.frame}: score {own.score:.2f}, box {[round(edge, 2) for edge in own.box]}"
            + (f", at ({places[own][0]:z.1f}, {places[own][1]:z.1f})" if own in places else "")
            for own in given
        ]
        lines += ["These are all weak. It may be absent, or be found under another name."] * weak
        sheet = join_pictures([(_read(source, own.frame), [(f"frame {own.frame}", own.box)]) for own in given])
        return "\n".join(lines), {"frames": list(map(asdict, given))} | attach(sheet)

    def look_at_frame(
        self,
        scene: SceneName,
        frame: FrameNumber,
        box: PictureBox | None = None,
        question: Asked = "",
        labels: Annotated[bool, Field(description="Draw the mapped objects' labels.")] = False,
    ) -> Reply:
        """Show one frame, or with a box that part of it enlarged."""
        opened = self._open(scene)
        source, text = _require_frames(opened), f"Frame {frame}"
        image = plain = _read(source, frame, _ZOOMED_SIDE if box else SIDE)
        if labels and (mapped := opened.mapped_scene):
            drawn = label_objects(mapped, frame, opened.whole_map())
            image, text = (
                draw_labels(image, drawn),
                f"{text}, with {', '.join(label for label, _ in drawn) or 'no mapped object'}",
            )
        if box:
            image, plain = (ImageOps.contain(crop_around(own, box, margin=0), (SIDE, SIDE)) for own in (image, plain))
        answer, record = self._ask_of(plain, question)
        return f"{text}. {answer}".strip(), {"frame": frame} | attach(image) | record

    def look_at_object(
        self,
        scene: SceneName,
        name: Described,
        question: Asked = "",
        view: Annotated[int, Field(description="1 is the best view, 2 the next, and so on.", ge=1)] = 1,
    ) -> Reply:
        """Show a frame in which a mapped object is marked."""
        search = self._search(scene, name)
        object_map, source = search.map, self._open(scene).mapped_scene
        if not (seen := [index for index in search.find(name) if object_map.objects[index].frames]):
            raise SpatioRouteError(f"The map does not say which frames show the {name}. Use search_frames.")
        found, label = object_map.objects[seen[0]], object_map.labels[seen[0]]
        if view > len(found.frames):
            raise SpatioRouteError(f"The map has only {len(found.frames)} views of {label}.")
        if source is None or not 0 <= (frame := found.frames[view - 1]) < len(source):
            raise SpatioRouteError(
                f"The map names frame {found.frames[view - 1]}, which the scene lacks. Use ask_scene."
            )
        image, box = _read(source, frame), frame_object(source, frame, found)
        answer, record = self._ask_of(crop_around(image, box), question)
        others = f" Others fit too: {', '.join(object_map.labels[index] for index in seen[1:9])}." if seen[1:] else ""
        where = f", in the box {[round(edge, 2) for edge in box]}" if box else ""
        text = (
            f"Frame {frame} shows {label}{where} (view {view} of {len(found.frames)}).{others} {answer}{search.caveat}"
        )
        shown = {"frame": frame, "box": box} | attach(draw_labels(image, [(label, box)] if box else []))
        return text.strip(), records(object_map, seen[:1]) | shown | record

    def locate_in_frame(
        self,
        scene: SceneName,
        frame: FrameNumber,
        box: PictureBox,
        name: Annotated[str, Field(description="Adds it to the map for good, under this name.", max_length=200)] = "",
        pose: MaybePose = None,
        situation: Situation = "",
    ) -> Reply:
        """Place the thing in a box of a frame in the room: its position, size, neighbours and direction."""
        opened = self._open(scene)
        _read(_require_frames(opened), frame)
        object_map, source = opened.whole_map(), opened.mapped_scene
        if source is None or not source.mappable:
            raise SpatioRouteError("The frames of this scene have no poses and depth, so a box cannot be placed.")
        like = next(iter(object_map.objects), None)  # All of a map's objects have one scale.
        found = Object(name=name.strip() or "thing", box=locate_box(source, frame, np.array(box)), frames=(frame,))
        found = found.scaled(like.stretch if like else 1, estimated=object_map.estimated)
        text, asker = "Only its near side was seen.", self._locate_asker(scene, pose, situation)
        gaps = Boxes.of([found.box]).gaps(object_map.boxes[object_map.things])[0]
        if near := [
            f"{object_map.labels[object_map.things[n]]} {gaps[n]:.1f} m" for n in np.argsort(gaps)[:_NEIGHBOURS]
        ]:
            text += f" Nearest on the map: {', '.join(near)}."
        with_it = object_map.with_objects([*object_map.objects, found])
        if name.strip():
            x, y, _ = triple(found.box.centre, 2)
            added = Add(name, (x, y), triple(found.box.size, 2), round(max(found.min[2] - object_map.floor, 0), 2))
            try:
                text += f" Kept: {self._correct(scene, added)}"
                with_it = self._open(scene).whole_map()
            except SpatioRouteError as error:
                text += f" It was not added. {error}"
        index = len(with_it.objects) - 1
        with suppress(SpatioRouteError):  # Its place on the map is worth having, wherever the asker is.
            if asker["pose"] is not None or asker["situation"] or opened.live:
                seen_from = Speaker(with_it, self._search(scene, **asker).require_asker())
                text = f"It is {seen_from.whereabouts(index)}. {text}"
        return f"{describe_object(with_it, index)}. {text}", records(with_it, [index])

    def _ask_of(self, image: Image.Image, question: str) -> Reply:
        if not question.strip():
            return "", {}
        return self._ask([{"scene": Scene([image]), "question": question}], self._agent.with_policy("route-r"))


def _place_sightings(source: Scene, found: list[sightings.Sighting]) -> dict[sightings.Sighting, Floats]:
    """Return the middle of each sighting that depth can place. A scan's own metres are those of its map."""
    places = {}
    for own in found if source.measurable else ():
        with suppress(SpatioRouteError):
            places[own] = np.array(locate_box(source, own.frame, np.array(own.box)).centre)
    return places


def _put_distinct_first(
    found: list[sightings.Sighting], places: dict[sightings.Sighting, Floats]
) -> list[sightings.Sighting]:
    """Return the best view of each thing, and then the further views."""
    first: list[sightings.Sighting] = []
    for own in found:
        if own not in places or all(
            np.linalg.norm(places[own] - places[other]) > _SAME_THING for other in first if other in places
        ):
            first.append(own)
    return [*first, *(own for own in found if own not in first)]


def _require_frames(opened: OpenScene) -> Scene:
    """Return the frames that tools number. In a live scene they are those of the map, which are kept."""
    if (source := opened.mapped_scene if opened.live else opened.scene) is None:
        raise SpatioRouteError("This scene has no frames.")
    return source


def _read(source: Scene, frame: int, side: int = SIDE) -> Image.Image:
    if not (images := source.read([frame], side) if frame < len(source) else {}):
        raise SpatioRouteError(f"There is no frame {frame} that can be read. The scene has 0 to {len(source) - 1}.")
    return source.upright(frame, images[frame])
