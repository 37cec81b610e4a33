"""What the nodes share: scenes, models, and what has been worked out from them."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from PIL import Image

from spatioroute.cache import Memo
from spatioroute.graph.policy import Policy
from spatioroute.mapping.keyframes.angles import describe_pose
from spatioroute.mapping.keyframes.selection import Selection, caveat, choose_frames
from spatioroute.mapping.names import canonical, is_plain_name
from spatioroute.mapping.objects import ObjectMap
from spatioroute.models.settings import Settings
from spatioroute.models.speakers import Speaker, speaker
from spatioroute.models.vision.embedder import Embedder
from spatioroute.rooms.atlas import Atlas
from spatioroute.scenes.frames import Frame
from spatioroute.scenes.library import Library, SceneNotFoundError
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

SIDE = 768  # The longest side of a frame shown to a model, which bounds its tokens.
_VIEW_FIELDS = (*Selection.model_fields, "height", "poses")


@dataclass(frozen=True)
class View:
    """The frames that a policy shows of a scene, by index."""

    frames: dict[int, Frame] = field(default_factory=dict)
    poses: dict[int, dict[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Workspace:
    def __init__(
        self,
        settings: Settings | None = None,
        data: str | Path | None = None,
        objects: str | Path | None = None,
        chat_models: Mapping[str, BaseChatModel] | None = None,
        confined: bool = False,
    ) -> None:
        self.settings = settings or Settings()
        self.library = Library(data, confined)
        self.atlas = Atlas(self.settings, objects)
        self._chat_models = chat_models or {}
        self.embedder = Embedder(self.settings)
        self._speakers: Memo[Speaker] = Memo(2)
        self._views: Memo[View] = Memo(96, lambda view: len(view.frames) + 1)

    def speaker(self, role: str) -> Speaker:
        """The "model" or the "router". A local one loads when it is first called."""
        return self._speakers.get(role, lambda: speaker(role, self.settings, self._chat_models.get(role)))

    def scene(self, name: str) -> Scene | None:
        """None for a scene that is known only by a supplied map."""
        try:
            return self.library.get(name)
        except SceneNotFoundError:
            if self.atlas.stands_in_for(name):
                return None
            raise

    def can_measure(self, name: str) -> bool:
        return self.atlas.has_file or self.library.get(name).measurable

    def scan_notes(self, name: str) -> list[str]:
        """How a scan was read for its map, where that is not as it was stated."""
        return [] if self.atlas.has_file else self.library.get(name).notes

    def map(self, name: str, mentioned: Iterable[str] = (), find: Iterable[str] = ()) -> ObjectMap:
        """It also looks for all that is in `find`, and for the `mentioned` words that are plain names."""
        wanted = [*find, *(word for word in map(canonical, mentioned) if is_plain_name(word))]
        return self.atlas.supplied(name) or self.atlas.detected(self.library.get(name), wanted)

    def view(self, name: str, policy: Policy) -> View:
        if not policy.frames:
            return View()
        if (scene := self.scene(name)) is None:
            return View(notes=("The scene has a map but no frames, so this answer is the model's guess.",))
        key = (scene.version, *(getattr(policy, field) for field in _VIEW_FIELDS))
        return self._views.get(key, lambda: self._look(scene, policy))

    def _look(self, scene: Scene, policy: Policy) -> View:
        log.info("Reading %s", scene.name)
        images = choose_frames(scene, policy, self.embedder, SIDE, posed=policy.poses)
        frames = {index: Frame.of(_at_height(image, policy.height)) for index, image in images.items()}
        notes = [caveat(scene, policy)]
        poses = {}
        if policy.poses and (cameras := scene.cameras):
            poses = {i: describe_pose(cameras.poses[i], cameras.metric) for i in frames if i in cameras.tracked}
        elif policy.poses:
            notes.append("The scene has no camera poses, so none were given. `reconstruct` can find them.")
        return View(frames, poses, tuple(filter(None, notes)))


def _at_height(image: Image.Image, height: int | None) -> Image.Image:
    return image.resize((max(1, round(image.width * height / image.height)), height)) if height else image
