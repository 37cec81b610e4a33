"""The graph's nodes. Each returns the parts of the state that it changes."""

import contextlib
import time
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.config import get_config

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.clarifying import clarify
from spatioroute.graph.conversing import read_turn, write_reply
from spatioroute.graph.looking import look
from spatioroute.graph.measuring import NOTHING_SEEN, Measuring, mark_guess, parse_asked
from spatioroute.graph.messages import compose, transcript
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Answer, Asked, Finding, Input, Question, State
from spatioroute.language.reading import LONGEST as LONGEST_SITUATION
from spatioroute.language.reading import Parser
from spatioroute.language.words import WORDS
from spatioroute.models.replies import Reply, UnusableReplyError, judge
from spatioroute.models.roles import Models
from spatioroute.prompts import router
from spatioroute.prompts.extract import short_answer
from spatioroute.prompts.types import classify
from spatioroute.prompts.wording import ROUTES, Prompts, fill, from_template
from spatioroute.reasoning.config import SolverConfig
from spatioroute.scenes.library import SceneNotFoundError
from spatioroute.store.opened import Keyframes, OpenScene
from spatioroute.store.store import SceneStore

_SHORT_TOKENS = 64
_LONG_TOKENS = 256
_MOST_CLARIFYING = 3
_GUESS = "This is a guess, not a measurement."
_CUT_SITUATION = f"Only the last {LONGEST_SITUATION} characters of the situation were used to place you."
_CUT_OFF = "The model's reply was cut off at the token limit."


@dataclass(frozen=True)
class Nodes:
    """`SpatialAgent` has already checked a question and opened its scene, and passes both in the run's config."""

    policy: Policy
    prompts: Prompts
    store: SceneStore
    models: Models
    parser: Parser
    solver: SolverConfig
    confined: bool = True  # Whether a scene that the graph's input names must be one that the tools could reach.
    default_scene: str | None = None

    def classify(self, state: Input) -> State:
        """Also overwrites everything that an earlier question left on this thread."""
        configured = get_config()["configurable"]
        given = {key: state.get(key) for key in Question.model_fields}
        conversing = given["question"] is None and "messages" in state
        if conversing:
            given = read_turn(state["messages"], given, self.parser)
        given["scene"] = given["scene"] or configured.get("scene") or self.default_scene
        question = configured.get("spatioroute_question") or Question.of(given)
        if not isinstance(given["scene"], str):
            raise SpatioRouteError("The graph takes a scene's name: pass str(path), or agent.add_scene(scene).")
        situation = question.situation if self.policy.situation else ""
        asked = cast(Asked, dict(question) | {"scene": given["scene"], "situation": situation})
        classifier = self.policy.classifier
        kind = classifier(_question(asked)) if classifier else classify(question.question)
        fresh = State(task="", finding={}, views=[], doubt=None, clarified=0, transcript=[], notes=[], answer="")
        if not conversing and "|" in configured.get("checkpoint_ns", ""):  # A host must not get its own messages back.
            fresh["messages"] = cast(Any, None)
        return fresh | State(asked=asked, question_type=kind, conversing=conversing, started=time.time())

    def parse(self, state: State) -> State:
        cut = len(state["asked"]["situation"]) > LONGEST_SITUATION and state["asked"]["pose"] is None
        return State(parsed=parse_asked(state["asked"], self.parser), notes=_noted(state, *[_CUT_SITUATION] * cut))

    def measure(self, state: State) -> State:
        measuring = self._measuring(state)
        finding, notes = measuring.run()
        # `SpatialAgent.invoke` has no checkpointer, and so nobody to ask.
        may_ask = (
            self.policy.clarify
            and state["clarified"] < _MOST_CLARIFYING
            and "spatioroute_question" not in get_config()["configurable"]
        )
        return State(finding=finding, doubt=measuring.doubt if may_ask else None, notes=_noted(state, *notes))

    def clarify(self, state: State) -> State:
        assert state["doubt"] is not None
        changes = clarify(state["asked"], state["parsed"], state["doubt"], self.parser, self._measuring(state).prepare)
        if not state["doubt"]["choices"]:
            changes["parsed"] = state["parsed"] | {"stance": parse_asked(changes["asked"], self.parser)["stance"]}
        return changes | State(clarified=state["clarified"] + 1)

    def look(self, state: State) -> State:
        doubted = state["finding"]["reason"] == "not_found"
        found, views = look(
            self.open_scene(state), state["parsed"], doubted, self.policy, self._measuring(state).prepare
        )
        return State(finding=state["finding"] | found, views=views)

    def fixed(self, state: State) -> State:
        return self._task(state, self.prompts.fixed)

    def rule(self, state: State) -> State:
        if (kind := state["question_type"]) not in ROUTES:
            raise SpatioRouteError(f"The classifier gave {kind!r}, but the rule routes only {', '.join(ROUTES)}.")
        return self._task(state, getattr(self.prompts, ROUTES[kind]))

    def synthesize(self, state: State) -> State:
        turns = router.conversation(self.prompts, state["asked"]["question"], state["asked"]["situation"])
        with contextlib.suppress(UnusableReplyError):
            reply = self._reply("router", convert_to_messages(turns), _SHORT_TOKENS)
            if instruction := router.instruction_in(reply.text):
                return self._task(state, "", instruction)
        note = "The router's output was unusable, so the rule's template was used."
        return self.rule(state) | State(notes=_noted(state, note))

    def route(self, state: State) -> State:
        """The policy's own router. Its instruction is plain text, since it may quote the question."""
        assert callable(self.policy.routing)
        if not isinstance(instruction := self.policy.routing(_question(state["asked"])), str):
            raise SpatioRouteError(f"A router must return an instruction as text, not {type(instruction).__name__}.")
        task = self._task(state, "")["task"]
        return State(task=f"{instruction}\n{task}".strip())

    def answer(self, state: State) -> State:
        if self.policy.reflect:
            return self._ask(state, self.prompts.think, _LONG_TOKENS, final=False)
        return self._ask(state, self._closing(state), _LONG_TOKENS if self.policy.long else _SHORT_TOKENS)

    def reflect(self, state: State) -> State:
        draft = state["finding"]["text"]
        update = self._ask(state, f"{fill(self.prompts.rethink, draft=draft)}\n{self._closing(state)}", _LONG_TOKENS)
        update["finding"]["reasoning"] = draft
        return update

    def extract(self, state: State) -> State:
        asked, finding = state["asked"], state["finding"]
        if finding["source"] == "vlm":
            excuse = finding.get("sentence")
            finding = finding | Finding(sentence=mark_guess(excuse, finding["text"]) if excuse else finding["text"])
        guessing = finding.get("reason") and state["finding"].get("sentence") and finding["source"] != "none"
        answer = Answer(
            **finding,
            answer=_short(asked, finding),
            query=state["parsed"]["query"] if self.policy.geometry else "",
            question=asked["question"],
            question_type=state["question_type"],
            scene=asked["scene"],
            policy=self.policy.name,
            notes=_noted(state, *([_GUESS] if guessing else [])),
            seconds=round(time.time() - state["started"], 4),
        )
        reply = State(messages=[write_reply(asked, answer)]) if state["conversing"] else State()
        return reply | State(answer=answer.answer, record=answer.model_dump(mode="json"))

    def _measuring(self, state: State) -> Measuring:
        return Measuring(
            self.open_scene(state),
            state["asked"],
            state["parsed"],
            self.solver,
            self.policy.guess,
            bool(self.policy.frames),
        )

    def open_scene(self, state: State) -> OpenScene:
        """Return the scene that `SpatialAgent` opened, or else the one that the graph's own caller named."""
        name = state["asked"]["scene"]
        try:
            return get_config()["configurable"].get("spatioroute_scene") or self.store.get(name, self.confined)
        except SceneNotFoundError as error:
            if not self.confined:
                raise
            raise SceneNotFoundError(
                f"There is no scene {name[:100]!r} among those offered: `demo`, scenes under `data`, and those added "
                "with `add_scene`. The graph opens other paths only if it is built with SpatialAgent(confined=False)."
            ) from error

    def _task(self, state: State, template: str, instruction: str = "") -> State:
        asked = state["asked"]
        options = [f"{chr(ord('A') + number)}. {option}" for number, option in enumerate(asked["options"])]
        question = "\n".join([asked["question"], *options])
        return State(task=from_template(self.prompts, template, question, asked["situation"], instruction))

    def _closing(self, state: State) -> str:
        if state["asked"]["options"]:
            return self.prompts.choice
        return self.prompts.long if self.policy.long else self.prompts.short

    def _ask(self, state: State, closing: str, max_tokens: int, final: bool = True) -> State:
        if self.policy.frames and self.open_scene(state).is_empty:
            return State(finding=NOTHING_SEEN.copy())
        shown = self._shown(state)
        messages = compose(self.prompts, self.policy, shown, state["asked"]["history"], f"{state['task']}\n{closing}")
        reply = self._reply("model", messages, max_tokens)
        finding = state["finding"] | Finding(
            source="vlm",
            text=reply.text,
            reasoning=reply.reasoning,
            prompt=transcript(messages),
            model=self.models.chat("model").model,
            frames=list(shown.frames),
        )
        cut_off = [_CUT_OFF] if final and reply.status == "cut" else []
        return State(finding=finding, notes=_noted(state, *shown.notes, *cut_off))

    def _shown(self, state: State) -> Keyframes:
        """Return the frames that the policy or `look` chose for this question, or else the scene's keyframes."""
        if not self.policy.frames:
            return Keyframes()
        opened = self.open_scene(state)
        if self.policy.frames_for and opened.scene:
            return opened.keyframes_at(self.policy.frames_for(_question(state["asked"]), opened.scene), self.policy)
        chosen = next((opened.show(**view) for view in state["views"]), None)
        return chosen if chosen and chosen.frames else opened.keyframes(self.policy)

    def _reply(self, role: str, messages: list[BaseMessage], max_tokens: int) -> Reply:
        model = self.models.chat(role)
        return judge(model.invoke(messages, max_tokens=max_tokens)).usable(model.model)


def _short(asked: Asked, finding: Finding) -> str:
    if finding["source"] in ("vlm", "agent") or (finding["source"] == "geometry" and asked["options"]):
        return short_answer(asked["question"], finding["text"], asked["options"])
    return WORDS.get(finding["text"], finding["text"])


def _question(asked: Asked) -> Question:
    return Question.model_construct(**cast(dict[str, Any], asked))


def _noted(state: State, *notes: str) -> list[str]:
    return list(dict.fromkeys([*state["notes"], *notes]))
