"""The tools that show a scene's frames, search them, and turn what they show into places."""

from dataclasses import asdict
from typing import Annotated

import numpy as np
from PIL import Image, ImageOps
from pydantic import Field

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry.boxes import Boxes, triple
from spatioroute.mapping import sightings
from spatioroute.mapping.closeups import crop_around, frame_object
from spatioroute.mapping.corrections import Add
from spatioroute.mapping.objects import Object
from spatioroute.scenes.scene import Scene
from spatioroute.store.opened import SIDE, OpenScene
from spatioroute.tools.arguments import Described, FrameNumber, PictureBox, Reply, SceneName, describe_object, records
from spatioroute.tools.pictures import attach, draw_labels, join_pictures, label_objects
from spatioroute.tools.toolbox import SceneTools

Asked = Annotated[str, Field(description="A small VLM answers it from this picture. Leave it out if you see pictures.")]

_CHECKED, _GIVEN = 12, 6  # The frames that the matcher checks in a search, and those that are given.
_OVERVIEW = 12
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
        found = sightings.search_frames(source, frames, text, opened.models, checked=_CHECKED)[:_GIVEN]
        if not found:
            return f"No frame shows {text!r}.", {"frames": []}
        lines = [
            f"frame {own.frame}: score {own.score:.2f}, box {[round(edge, 2) for edge in own.box]}" for own in found
        ]
        if sightings.rate_sightings(found) < sightings.SEEN:
            lines.append("These are all weak, so it is probably not there, or is called something else.")
        sheet = join_pictures([(_read(source, own.frame), [(f"frame {own.frame}", own.box)]) for own in found])
        return "\n".join(lines), {"frames": list(map(asdict, found))} | attach(sheet)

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
    ) -> Reply:
        """Find where in the room the thing in a box of a frame is, and how large it is."""
        from spatioroute.mapping.locating import locate_box  # Other tools do not wait for SciPy to load.

        opened = self._open(scene)
        _read(_require_frames(opened), frame)
        object_map, source = opened.whole_map(), opened.mapped_scene
        if source is None or not source.mappable:
            raise SpatioRouteError("The frames of this scene have no poses and depth, so a box cannot be placed.")
        like = next(iter(object_map.objects), None)  # All of a map's objects have one scale.
        found = Object(name=name.strip() or "thing", box=locate_box(source, frame, np.array(box)), frames=(frame,))
        found = found.scaled(like.stretch if like else 1, estimated=object_map.estimated)
        inside = Boxes.of([found.box]).overlaps(object_map.boxes.padded(0.05))[1][0]
        touched = [object_map.labels[index] for index in object_map.things if inside[index] > 0.5]
        text = f" It lies in the box of: {', '.join(touched)}." if touched else ""
        if name.strip():
            x, y, _ = triple(found.box.centre, 2)
            added = Add(name, (x, y), triple(found.box.size, 2), round(max(found.min[2] - object_map.floor, 0), 2))
            text += f" Kept: {self._correct(scene, added)}"
            object_map = self._open(scene).whole_map()
        else:
            object_map = object_map.with_objects([*object_map.objects, found])
        index = len(object_map.objects) - 1
        return f"{describe_object(object_map, index)}. Only its near side was seen.{text}", records(object_map, [index])

    def _ask_of(self, image: Image.Image, question: str) -> Reply:
        if not question.strip():
            return "", {}
        return self._ask([{"scene": Scene([image]), "question": question}], self._agent.with_policy("route-r"))


def _require_frames(opened: OpenScene) -> Scene:
    """Return the frames that tools number. In a live scene they are those of the map, which are kept."""
    if (source := opened.mapped_scene if opened.live else opened.scene) is None:
        raise SpatioRouteError("This scene has no frames.")
    return source


def _read(source: Scene, frame: int, side: int = SIDE) -> Image.Image:
    if not (images := source.read([frame], side) if frame < len(source) else {}):
        raise SpatioRouteError(f"There is no frame {frame} that can be read. The scene has 0 to {len(source) - 1}.")
    return source.upright(frame, images[frame])
