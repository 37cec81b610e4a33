"""`SpatialAgent`: the graph, ready to be asked."""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from pydantic import ValidationError

from spatioroute.cache import Memo
from spatioroute.errors import SetupError, SpatioRouteError, explain
from spatioroute.graph.build import Graph, build_graph
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Answer, Failure, Question
from spatioroute.graph.workspace import Workspace
from spatioroute.models.runtime.barrier import together
from spatioroute.models.settings import Settings
from spatioroute.prompts.wording import Prompts
from spatioroute.scenes.live import LiveScene
from spatioroute.scenes.scene import Scene
from spatioroute.threads import in_thread

Askable = Question | Mapping[str, Any]

GROUP = 64  # Questions answered together. Each takes a thread.


class SpatialAgent:
    """Answers questions about scenes. Models load when a question first needs them.

    With no `policy`, it uses `geometry` on a scene that can be measured, and `route-r` on any other.
    `model` and `router` are names or LangChain chat models. `data` is a folder of scenes, and `objects`
    a map file. With `confined`, a question reaches no path outside `data`, for a graph that is served.
    `options` are fields of `Policy` (frames, reflect, ...) or `Settings` (device, seed, ...).
    """

    def __init__(
        self,
        policy: str | Policy | None = None,
        *,
        model: str | BaseChatModel | None = None,
        router: str | BaseChatModel | None = None,
        data: str | Path | None = None,
        objects: str | Path | None = None,
        prompts: str | Path | Prompts | None = None,
        confined: bool = False,
        **options: Any,
    ) -> None:
        roles = {"model": model, "router": router}
        chat_models = {role: given for role, given in roles.items() if isinstance(given, BaseChatModel)}
        changes = {key: options.pop(key) for key in Policy.model_fields if key in options}
        try:
            settings = Settings(**options, **{role: roles[role] for role in roles.keys() - chat_models.keys()})
        except ValidationError as error:
            raise SpatioRouteError(explain(error)) from error
        self.workspace = Workspace(settings, data, objects, chat_models, confined)
        self.prompts = Prompts.load(prompts) if isinstance(prompts, str | Path) else prompts or Prompts()
        self._use(policy, changes)

    @property
    def graph(self) -> Graph:
        """The compiled LangGraph. It takes `Question`'s fields, and gives `answer` and `record`."""
        return self._graph(self.policy)

    def with_policy(self, policy: str | Policy, **changes: Any) -> Self:
        """An agent with another policy, which shares this one's models and encoded scenes."""
        other = copy.copy(self)
        other._use(policy, changes)
        return other

    def add_scene(self, scene: Scene | LiveScene) -> str:
        """Makes a scene in memory reachable by name, for the graph and tools, while the caller keeps it."""
        return self.workspace.library.add(scene)

    def prefetch(self, scene: str) -> None:
        """Decodes a scene's frames ahead of its questions. A fault is left for them to meet."""
        if self.policy.select == "uniform" and not self.policy.geometry:
            with contextlib.suppress(SpatioRouteError, OSError):
                self.workspace.view(scene, self.policy)

    def invoke(self, question: Askable, config: RunnableConfig | None = None) -> Answer:
        asked = Question.of(question)
        name = self._name(asked)
        with self._holding(name, asked):
            return self._run(self._graph_for(name), name, asked, config)

    def batch(self, questions: Iterable[Askable], config: RunnableConfig | None = None) -> list[Answer | Failure]:
        """Answers in the order asked. A scene's questions are answered together; one that fails gets a `Failure`."""
        results: dict[int, Answer | Exception] = {}
        scenes: dict[str | Path | Scene | LiveScene, dict[int, Question]] = defaultdict(dict)
        for index, question in enumerate(questions):
            try:
                asked = Question.of(question)
                scenes[asked.scene][index] = asked
            except SpatioRouteError as error:
                results[index] = error
        for group in scenes.values():
            try:
                results.update(zip(group, self._answer_scene(list(group.values()), config), strict=True))
            except SetupError:
                raise
            except (SpatioRouteError, OSError) as error:
                results.update(dict.fromkeys(group, error))
        return [_outcome(results[index]) for index in range(len(results))]

    async def ainvoke(self, question: Askable, config: RunnableConfig | None = None) -> Answer:
        return await in_thread(partial(self.invoke, question, config))

    async def abatch(
        self, questions: Iterable[Askable], config: RunnableConfig | None = None
    ) -> list[Answer | Failure]:
        return await in_thread(partial(self.batch, questions, config))

    def _use(self, policy: str | Policy | None, changes: dict[str, Any]) -> None:
        chosen = policy if isinstance(policy, Policy) else Policy.named("geometry" if policy is None else policy)
        self.policy = chosen.changed(**changes)
        self._unmeasured = Policy.named("route-r", **changes) if policy is None else self.policy
        self._graphs: Memo[Graph] = Memo(2)

    def _graph(self, policy: Policy) -> Graph:
        return self._graphs.get(policy.name, lambda: build_graph(policy, self.prompts, self.workspace))

    def _graph_for(self, name: str) -> Graph:
        unmeasured = self._unmeasured is not self.policy and not self.workspace.can_measure(name)
        return self._graph(self._unmeasured if unmeasured else self.policy)

    def _name(self, question: Question) -> str:
        return self.add_scene(question.scene) if isinstance(question.scene, Scene | LiveScene) else str(question.scene)

    def _holding(self, name: str, question: Question) -> contextlib.AbstractContextManager[None]:
        if not self.policy.needs_scene:
            return contextlib.nullcontext()
        # By the object where there is one: another thread may be using its name for a different scene.
        scene = question.scene.snapshot() if isinstance(question.scene, LiveScene) else question.scene
        held = scene if isinstance(scene, Scene) else self.workspace.scene(name)
        return contextlib.nullcontext() if held is None else self.workspace.library.holding(name, held)

    def _answer_scene(self, questions: Sequence[Question], config: RunnableConfig | None) -> list[Answer | Exception]:
        name = self._name(questions[0])
        results: list[Answer | Exception] = []
        with self._holding(name, questions[0]):
            graph = self._graph_for(name)
            for start in range(0, len(questions), GROUP):
                results += together(
                    [partial(self._run, graph, name, q, config) for q in questions[start : start + GROUP]]
                )
        return results

    def _run(self, graph: Graph, name: str, question: Question, config: RunnableConfig | None) -> Answer:
        inputs: Any = dict(question) | {"scene": name}
        # A thread of its own keeps a run out of a host's checkpoints. Callbacks and tags still carry over.
        alone: RunnableConfig = {**(config or {}), "configurable": {"thread_id": name}}
        return Answer.model_validate(graph.invoke(inputs, alone)["record"])


def _outcome(result: Answer | Exception) -> Answer | Failure:
    if isinstance(result, Answer):
        return result
    return Failure(error=str(result) if isinstance(result, SpatioRouteError) else f"{type(result).__name__}: {result}")
