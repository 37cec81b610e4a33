"""Tools by which a client in another process builds a live scene. They write only inside the data folder."""

import base64
import binascii
import io
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from PIL import Image
from pydantic import Field

from spatioroute.errors import SpatioRouteError
from spatioroute.live.scene import LiveScene
from spatioroute.scenes.frames import MAX_PIXELS
from spatioroute.scenes.library import SceneNotFoundError
from spatioroute.scenes.readers.folders import SAVED_LIVE
from spatioroute.tools.arguments import AnyPose, Reply

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

_MOST_SCENES = 16
_MOST_BASE64 = 32 * 2**20
LiveName = Annotated[
    str, Field(description="A new name, or that of a live or saved scene.", pattern=r"^\w[\w-]{0,63}$")
]


class Feeding:
    def __init__(self, agent: "SpatialAgent") -> None:
        self._agent, self._lock = agent, threading.Lock()
        self._scenes: dict[str, LiveScene] = {}

    def add_frame(
        self,
        scene: LiveName,
        image: Annotated[str, Field(description="A JPEG or PNG, as base64.", max_length=_MOST_BASE64)],
        depth: Annotated[
            str | None, Field(description="A 16-bit PNG of millimetres, as base64.", max_length=_MOST_BASE64)
        ] = None,
        pose: Annotated[AnyPose | None, Field(description="The camera's. Leave it out if it is lost.")] = None,
        intrinsics: Annotated[
            list[list[float]] | None, Field(description="3x3. The first frame with a pose needs it.")
        ] = None,
        time: Annotated[float | None, Field(description="In seconds. It defaults to the clock's.")] = None,
    ) -> Reply:
        """Add a camera frame to a live scene, and start the scene if it is new."""
        picture, millimetres = _decoded(image), None if depth is None else _depth(depth)
        with self._lock:
            live = self._new(scene, pose) if (existing := self._existing(scene)) is None else existing
            if intrinsics:
                live.set_intrinsics(intrinsics)
            live.add(picture, millimetres, pose, time)
            self._keep(scene, live)  # Only now, so that a bad first frame starts nothing.
        return f"{scene} has {len(live.snapshot().keyframes)} mapped views.", {"views": len(live.snapshot().keyframes)}

    def set_pose(self, scene: LiveName, pose: AnyPose) -> Reply:
        """Say where the asker is in a live scene, until its next frame."""
        self._opened(scene).set_pose(pose)
        return "The pose is set.", {}

    def save_scene(self, scene: LiveName) -> Reply:
        """Save a live scene in the data folder, under its name."""
        if (folder := self._folder(scene)) is None:
            raise SpatioRouteError("There is no data folder to save in. Start the server with --data.")
        self._opened(scene).save(folder)
        return f"Saved {scene}.", {}

    def _opened(self, name: str) -> LiveScene:
        with self._lock:
            if (live := self._existing(name)) is None:
                raise SpatioRouteError(f"There is no live scene {name!r}. add_frame starts one.")
            return self._keep(name, live)

    def _existing(self, name: str) -> LiveScene | None:
        try:
            opened = self._agent.rooms.get(name, confined=True)
        except SceneNotFoundError:
            return None
        if opened.live is None:
            raise SpatioRouteError(f"{name!r} is not a live scene. Choose another name.")
        return opened.live.scene

    def _new(self, name: str, pose: AnyPose | None) -> LiveScene:
        self._folder(name)
        if len(self._scenes) >= _MOST_SCENES:
            raise SpatioRouteError(f"A server holds at most {_MOST_SCENES} live scenes.")
        return LiveScene(name, axes=getattr(pose, "axes", None))

    def _keep(self, name: str, live: LiveScene) -> LiveScene:
        live.name, self._scenes[name] = name, live
        self._agent.add_scene(live)
        return live

    def _folder(self, name: str) -> Path | None:
        if (data := self._agent.rooms.data) is None:
            return None
        if (folder := data / name).is_symlink() or (
            folder.exists() and not (folder / SAVED_LIVE).is_file() and any(folder.glob("[!.]*"))
        ):
            raise SpatioRouteError(f"The name {name!r} is in use. Choose another.")
        return folder


def _decoded(text: str) -> io.BytesIO:
    try:
        return io.BytesIO(base64.b64decode(text, validate=True))
    except (binascii.Error, ValueError) as error:
        raise SpatioRouteError(f"A picture must be base64: {error}.") from error


def _depth(text: str) -> np.ndarray:
    try:
        with Image.open(_decoded(text), formats=["PNG"]) as image:
            if image.width * image.height <= MAX_PIXELS:
                return np.asarray(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise SpatioRouteError("Depth must be a 16-bit PNG.") from error
    raise SpatioRouteError(f"Depth is over the limit of {MAX_PIXELS:,} pixels.")
