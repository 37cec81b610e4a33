"""The graph's nodes. Each returns the parts of the state that it changes."""

import contextlib
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import convert_to_messages

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.messages import compose, transcript
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Answer, Input, Question, State
from spatioroute.graph.workspace import Workspace
from spatioroute.language.measure import measure
from spatioroute.models.replies import UnusableReplyError
from spatioroute.prompts import router
from spatioroute.prompts.extract import choose, short_answer
from spatioroute.prompts.types import classify
from spatioroute.prompts.wording import ROUTES, Prompts, fill, from_template

Update = dict[str, Any]

_SHORT_TOKENS = 64
_LONG_TOKENS = 256
_CUT_OFF = "The model's reply was cut off at the token limit."


@dataclass(frozen=True)
class Nodes:
    policy: Policy
    prompts: Prompts
    workspace: Workspace

    def classify(self, state: Input) -> Update:
        """Also overwrites everything that an earlier question left on this thread."""
        asked = Question.of({key: state.get(key) for key in Question.model_fields})
        if not isinstance(asked.scene, str):
            raise SpatioRouteError("The graph takes a scene's name: pass str(path), or agent.add_scene(scene).")
        record = {
            "question": asked.question,
            "question_type": classify(asked.question),
            "scene": asked.scene,
            "policy": self.policy.name,
            "notes": [],
        }
        given = asked.model_dump(mode="json") | ({} if self.policy.situation else {"situation": ""})
        return {"asked": given, "record": record, "answer": "", "task": "", "started": time.time()}

    def measure(self, state: State) -> Update:
        asked = state["asked"]
        if not self.workspace.can_measure(asked["scene"]):
            return _recording(state, "The scene has no depth in metres and no map, so nothing was measured.")
        found = measure(
            partial(self.workspace.map, asked["scene"]), asked["question"], asked["situation"], asked["pose"]
        )
        if found is None or (asked["options"] and not choose(found.answer, asked["options"]).isupper()):
            return {}
        return _recording(
            state,
            *self.workspace.scan_notes(asked["scene"]),
            source="geometry",
            text=found.answer,
            evidence=found.evidence,
            model=found.origin,
            pose=found.pose,
            objects=[thing.model_dump(mode="json") for thing in found.objects],
        )

    def fixed(self, state: State) -> Update:
        return self._from_template(state, self.prompts.fixed)

    def rule(self, state: State) -> Update:
        return self._from_template(state, getattr(self.prompts, ROUTES[state["record"]["question_type"]]))

    def synthesize(self, state: State) -> Update:
        turns = router.conversation(self.prompts, state["asked"]["question"], state["asked"]["situation"])
        with contextlib.suppress(UnusableReplyError):
            reply = self.workspace.speaker("router")(convert_to_messages(turns), _SHORT_TOKENS)
            if instruction := router.instruction_in(reply.text):
                return self._from_template(state, "", instruction)
        return self.rule(state) | _recording(
            state, "The router's output was unusable, so the rule's template was used."
        )

    def answer(self, state: State) -> Update:
        if self.policy.reflect:
            return self._ask(state, self.prompts.think, _LONG_TOKENS)
        return self._ask(state, self._closing(state), _LONG_TOKENS if self.policy.long else _SHORT_TOKENS)

    def reflect(self, state: State) -> Update:
        draft = state["record"]["text"]
        update = self._ask(state, f"{fill(self.prompts.rethink, draft=draft)}\n{self._closing(state)}", _LONG_TOKENS)
        return {"record": update["record"] | {"reasoning": draft}}

    def extract(self, state: State) -> Update:
        record = state["record"]
        short = short_answer(record["question"], record["text"], state["asked"]["options"])
        answer = Answer(**record, answer=short, seconds=round(time.time() - state["started"], 4))
        return {"answer": short, "record": answer.model_dump(mode="json")}

    def _from_template(self, state: State, template: str, instruction: str = "") -> Update:
        asked = state["asked"]
        options = [f"{chr(ord('A') + number)}. {option}" for number, option in enumerate(asked["options"])]
        return {
            "task": from_template(
                self.prompts, template, "\n".join([asked["question"], *options]), asked["situation"], instruction
            )
        }

    def _closing(self, state: State) -> str:
        if state["asked"]["options"]:
            return self.prompts.choice
        return self.prompts.long if self.policy.long else self.prompts.short

    def _ask(self, state: State, closing: str, max_tokens: int) -> Update:
        view = self.workspace.view(state["asked"]["scene"], self.policy)
        messages = compose(self.prompts, self.policy, view, state["asked"]["history"], f"{state['task']}\n{closing}")
        model = self.workspace.speaker("model")
        reply = model(messages, max_tokens)
        return _recording(
            state,
            *view.notes,
            *([_CUT_OFF] if reply.status == "cut" and closing != self.prompts.think else []),
            source="vlm",
            text=reply.text,
            reasoning=reply.reasoning,
            prompt=transcript(messages),
            model=model.name,
            frames=list(view.frames),
        )


def _recording(state: State, *notes: str, **fields: Any) -> Update:
    record = state["record"]
    return {"record": record | fields | {"notes": list(dict.fromkeys([*record["notes"], *notes]))}}
