"""`SpatialAgent`: the graph, ready to be asked."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from traceback import extract_tb
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from pydantic import ValidationError

from spatioroute.cache import Cache
from spatioroute.errors import SetupError, SpatioRouteError, explain
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import FORWARD_CAMERA, Pose, Pose2D
from spatioroute.graph.build import Graph, build_graph
from spatioroute.graph.nodes import Nodes
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Answer, Failure, Question
from spatioroute.language.chat_reader import TOOL, ChatReader
from spatioroute.language.reading import Parser, Reading, parse
from spatioroute.live.scene import LiveScene
from spatioroute.mapping import MapperConfig
from spatioroute.models.roles import Models
from spatioroute.models.runtime.worker import together
from spatioroute.models.settings import Settings
from spatioroute.prompts.wording import Prompts
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.queries import Query
from spatioroute.scenes.scene import Scene
from spatioroute.store.opened import OpenScene
from spatioroute.store.store import SceneLike, SceneStore
from spatioroute.threads import in_thread

Askable = Question | Mapping[str, Any]

GROUP = 64  # Questions answered together. Each takes a thread.


class SpatialAgent:
    """Answers questions about scenes. Models load when a question first needs them.

    The default policy is `geometry`.
    `model`, `router`, `reader`, `planner` and `judge` are names or LangChain chat models. A `reader` writes queries
    in place of the learned parser, and a `planner` calls the tools in the `agent` policy. `scene` is the one that
    `graph` is asked about if its input names none. `data` is a folder of scenes, and `objects` is a map file.
    By default `graph`, which a host may serve, opens no path outside `data`, while `invoke` and `batch`
    open any. `confined=True` confines them all, and `confined=False` none.
    `mapper` and `solver` hold the thresholds of mapping and of measuring.
    `options` are fields of `Policy` (frames, reflect, ...) or `Settings` (device, seed, ...).
    """

    def __init__(
        self,
        policy: str | Policy | None = None,
        *,
        model: str | BaseChatModel | None = None,
        router: str | BaseChatModel | None = None,
        reader: str | BaseChatModel | None = None,
        planner: str | BaseChatModel | None = None,
        judge: str | BaseChatModel | None = None,
        scene: str | None = None,
        data: str | Path | None = None,
        objects: str | Path | None = None,
        prompts: str | Path | Prompts | None = None,
        confined: bool | None = None,
        cache: Cache | None = None,
        mapper: MapperConfig | None = None,
        solver: SolverConfig | None = None,
        **options: Any,
    ) -> None:
        roles = {"model": model, "router": router, "reader": reader, "planner": planner, "judge": judge}
        chat_models = {role: given for role, given in roles.items() if isinstance(given, BaseChatModel)}
        changes = {key: options.pop(key) for key in Policy.model_fields if key in options}
        try:
            settings = Settings(**options, **{role: roles[role] for role in roles.keys() - chat_models.keys()})
        except ValidationError as error:
            raise SpatioRouteError(explain(error)) from error
        self.policy = Policy.of(policy or "geometry", **changes)
        if self.policy.planning and planner is None and not settings.planner_url:  # The VLM must leave room for it.
            settings = settings.model_copy(update={"planner": settings.name_of("planner")})
        self.models = Models(settings, cache or Cache(), chat_models)
        self.rooms = SceneStore(self.models, mapper or MapperConfig(), data, objects, bool(confined))
        self.solver = solver or SolverConfig()
        self.parser: Parser = parse if reader is None else ChatReader(partial(self.models.call_tool, "reader", TOOL))
        self._graph_confined, self._scene = confined is not False, scene
        self._prompts = Prompts.load(prompts) if isinstance(prompts, str | Path) else prompts or Prompts()

    @property
    def prompts(self) -> Prompts:
        """The agent's wording, with the policy's own on top."""
        return Prompts.model_validate(dict(self._prompts) | self.policy.prompts)

    @cached_property
    def graph(self) -> Graph:
        """The compiled LangGraph. It takes `Question`'s fields or `messages`, and gives `answer` and `record`."""
        parts = self.policy, self.prompts, self.rooms, self.models, self.parser, self.solver
        nodes = Nodes(*parts, self._graph_confined, self._scene)
        if not self.policy.planning:
            return build_graph(nodes)
        from spatioroute.agents.planning import Planning  # Other policies do not wait for LangChain's agents to load.

        return build_graph(nodes, Planning(self, nodes))

    def with_policy(self, policy: str | Policy, **changes: Any) -> Self:
        """An agent with another policy, which shares this one's models and rooms."""
        other = copy.copy(self)
        other.policy = Policy.of(policy, **changes)
        vars(other).pop("graph", None)
        return other

    def add_scene(self, scene: Scene | LiveScene) -> str:
        """Makes a scene in memory reachable by name, for the graph and tools, while the caller keeps it."""
        return self.rooms.add(scene)

    def to_scene_pose(self, scene: SceneLike, pose: Pose, height: float = 0) -> Floats:
        """Return a pose on the map as a 4x4 matrix in the world, axes and units of the scene's own poses.

        `pose` is x, y and heading, as in an answer. The result is that of a level camera whose z on the map is
        `height` metres, or with a `mount`, that of the robot which carries it.
        """
        source = self.rooms.get(scene).source
        if source is None or (cameras := source.cameras()) is None:
            raise SpatioRouteError("This scene has no measured poses of its own, so its map is its only world.")
        return cameras.convention.undo(Pose2D(*pose, height).matrix @ FORWARD_CAMERA)

    def invoke(self, question: Askable, config: RunnableConfig | None = None) -> Answer:
        asked = Question.of(question)
        return self._run(asked, self._open(asked.scene), config)

    def batch(self, questions: Iterable[Askable], config: RunnableConfig | None = None) -> list[Answer | Failure]:
        """Answers in the order asked. A scene's questions are answered together; one that fails gets a `Failure`."""
        results: dict[int, Answer | BaseException] = {}
        scenes: dict[SceneLike | OpenScene, dict[int, Question]] = defaultdict(dict)
        for index, question in enumerate(questions):
            try:
                asked = Question.of(question)
                scenes[asked.scene][index] = asked
            except SpatioRouteError as error:
                results[index] = error
        for scene, group in scenes.items():
            try:
                opened, indices = self._open(scene), list(group)
                for part in (indices[start : start + GROUP] for start in range(0, len(indices), GROUP)):
                    runs = [partial(self._run, group[index], opened, config) for index in part]
                    results.update(zip(part, together(runs), strict=True))
            except SetupError:
                raise
            except (SpatioRouteError, OSError) as error:
                results.update(dict.fromkeys(group, error))
        return [_outcome(results[index]) for index in range(len(results))]

    def measure(self, query: Query, question: Mapping[str, Any]) -> Answer:
        """Return a query's answer from the map alone. `question` has the scene, and any pose or situation."""
        parsed = Reading(query)
        other = self.with_policy("geometry", frames=0, guess=False)
        other.parser = lambda kind, text: parsed if kind == "question" else self.parser(kind, text)
        return other.invoke({**question, "question": "?"})

    async def ainvoke(self, question: Askable, config: RunnableConfig | None = None) -> Answer:
        return await in_thread(partial(self.invoke, question, config))

    async def abatch(
        self, questions: Iterable[Askable], config: RunnableConfig | None = None
    ) -> list[Answer | Failure]:
        return await in_thread(partial(self.batch, questions, config))

    def _open(self, scene: SceneLike | OpenScene) -> OpenScene:
        """Once for a batch, which then sees one version of its scene."""
        if isinstance(scene, OpenScene):
            return scene
        if self.policy.needs_scene:
            return self.rooms.get(scene)
        return OpenScene(scene.name if isinstance(scene, Scene | LiveScene) else str(scene), None, None, self.models)

    def _run(self, question: Question, opened: OpenScene, config: RunnableConfig | None) -> Answer:
        inputs: Any = dict(question) | {"scene": opened.name}
        # A thread of its own keeps a run out of a host's checkpoints. Callbacks and tags still carry over.
        known = {"thread_id": opened.name, "spatioroute_question": question, "spatioroute_scene": opened}
        return Answer.model_validate(self.graph.invoke(inputs, {**(config or {}), "configurable": known})["record"])


def _outcome(result: Answer | BaseException) -> Answer | Failure:
    if isinstance(result, Answer):
        return result
    if isinstance(result, SpatioRouteError):
        return Failure(error=str(result))
    # It may be a fault in the caller's own hook.
    places = [f" ({Path(last.filename).name}, line {last.lineno})" for last in extract_tb(result.__traceback__)[-1:]]
    return Failure(error=f"{type(result).__name__}: {result}{''.join(places)}")
