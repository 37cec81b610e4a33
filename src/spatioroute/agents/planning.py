"""The `plan` and `tools` nodes of the `agent` policy. Each runs the node of LangChain's agent that does its job."""

import json
import re
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from spatioroute.agents.assistant import create_assistant
from spatioroute.errors import SpatioRouteError
from spatioroute.graph.nodes import Nodes
from spatioroute.graph.state import Finding, State, Step
from spatioroute.models.hosted import HostedModel
from spatioroute.models.replies import judge
from spatioroute.tools.toolbox import asking_about

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

_REMEMBERED = 8  # Earlier exchanges of a conversation that are sent again.
_LONGEST_RESULT = 2000  # Characters of a tool's text that the record keeps.
_FINAL_LINE = re.compile(r"[\s*_]*\banswer[*_]*:[\s*_]*([^\n]+?)[\s*_]*\Z", re.IGNORECASE)


class Planning:
    def __init__(self, agent: "SpatialAgent", nodes: Nodes) -> None:
        self._agent, self._nodes, self._model = agent, nodes, agent.models.chat("planner")

    @cached_property
    def _steps(self) -> dict[str, Any]:
        planner = self._model.client if isinstance(self._model, HostedModel) else self._model
        return {name: node.runnable for name, node in create_assistant(planner, self._agent).builder.nodes.items()}

    def plan(self, state: State) -> State:
        """Ask the planner for its next step. A reply that calls no tool is the answer."""
        transcript, limit = state.get("transcript") or self._open(state), self._agent.policy.max_steps
        if sum(isinstance(message, AIMessage) for message in self._since_question(transcript)) >= limit:
            raise SpatioRouteError(f"The planner had not finished after {limit} steps. Raise --max-steps.")
        call = partial(self._steps["model"].invoke, {"messages": transcript})
        commands = self._model.call(call) if isinstance(self._model, HostedModel) else call()
        transcript = [*transcript, *commands[0].update["messages"]]
        if isinstance(reply := transcript[-1], AIMessage) and not (reply.tool_calls or reply.invalid_tool_calls):
            return self._conclude(state, reply, self._since_question(transcript))
        return State(transcript=transcript)

    def tools(self, state: State) -> State:
        """Run the calls of the planner's last reply. An error goes back to it as the call's result."""
        if not (transcript := state.get("transcript")) or not isinstance(reply := transcript[-1], AIMessage):
            return State()  # A run that is resumed has lost its transcript, and plans again.
        unread = [
            ToolMessage(
                "The arguments were not valid JSON. Call it again.",
                tool_call_id=call["id"],
                status="error",
                name=call["name"],
            )
            for call in reply.invalid_tool_calls
        ]
        with asking_about(self._nodes.open_scene(state), state["asked"]):
            results = self._steps["tools"].invoke({"messages": transcript})["messages"] if reply.tool_calls else []
        return State(transcript=[*transcript, *results, *unread])

    def _open(self, state: State) -> list[AnyMessage]:
        """Return the first messages: the conversation so far, and the question with what is known of the scene."""
        asked, opened, prompts = state["asked"], self._nodes.open_scene(state), self._nodes.prompts
        known: dict[str, Any] = {
            "scene": asked["scene"],
            "frames": len(opened.scene) if opened.scene and not opened.live else None,
        }
        known |= {"situation": asked["situation"], "pose": asked["pose"]}
        options = [f"{chr(ord('A') + number)}. {option}" for number, option in enumerate(asked["options"])]
        lines = [json.dumps({key: value for key, value in known.items() if value}), asked["question"], *options]
        messages: list[AnyMessage] = []
        for question, answer in asked["history"][-_REMEMBERED:]:
            messages += [HumanMessage(question), AIMessage(answer)]
        return [
            *messages,
            HumanMessage("\n".join([*lines, prompts.planner_choice if options else prompts.planner_short])),
        ]

    @staticmethod
    def _since_question(transcript: list[AnyMessage]) -> list[AnyMessage]:
        return transcript[max(index for index, own in enumerate(transcript) if isinstance(own, HumanMessage)) :]

    def _conclude(self, state: State, message: AIMessage, turn: list[AnyMessage]) -> State:
        reply, replies = judge(message).usable(self._model.model), [own for own in turn if isinstance(own, AIMessage)]
        results = {own.tool_call_id: own for own in turn if isinstance(own, ToolMessage)}
        steps = [
            Step(
                step=number,
                tool=str(call["name"]),
                arguments=call["args"],
                result=str(result.text)[:_LONGEST_RESULT],
                failed=result.status == "error",
            )
            for number, own in enumerate(replies, 1)
            for call in (*own.tool_calls, *own.invalid_tool_calls)
            if (result := results.get(str(call["id"])))
        ]
        used = [own.usage_metadata for own in replies if own.usage_metadata]
        records = [own.artifact for own in results.values() if own.artifact]
        final = _FINAL_LINE.search(reply.text)
        finding = Finding(
            source="agent",
            text=final[1] if final else reply.text,
            sentence=(reply.text[: final.start()] or final[1]) if final else reply.text,
            reasoning=reply.reasoning,
            model=self._model.model,
            prompt=str(turn[0].text),
            steps=len(replies),
            tool_calls=steps,
            tokens={
                "input": sum(own["input_tokens"] for own in used),
                "output": sum(own["output_tokens"] for own in used),
            },
            frames=list(dict.fromkeys(record["frame"] for record in records if "frame" in record)),
            route=next((record["route"] for record in reversed(records) if record.get("route")), None),
        )
        cut = ["The planner's reply was cut off at its token limit."] * (reply.status == "cut")
        return State(finding=finding, transcript=[], notes=[*state["notes"], *cut])
