"""Finds the objects that a tool's descriptions mean, and turns what cannot be found into advice for the planner."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from spatioroute.errors import SpatioRouteError
from spatioroute.geometry.poses import Pose
from spatioroute.graph.asking import prepare_evaluator
from spatioroute.language.situation import read_stance
from spatioroute.mapping.names import KNOWN, canonical
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator, Measurement
from spatioroute.reasoning.queries import MAX_NAME, Call, Node, Query, call, format_query, type_of
from spatioroute.reasoning.wording.phrases import describe_conditions, explain_cause
from spatioroute.store.opened import OpenScene

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent

_PLACED = 0.5  # The share of the poses that must agree on where a situation puts the asker.


class Search:
    """Some descriptions, read and set up on a scene's map."""

    def __init__(
        self, agent: "SpatialAgent", opened: OpenScene, texts: Sequence[str], pose: Any, situation: str
    ) -> None:
        self._readings = {text: agent.parser("description", text) for text in texts if canonical(text) not in KNOWN}
        self._queries = {text: self._choose_query(text) for text in texts}
        self._skipped: list[Call] = []
        asked, stance = (
            [Query(query.questions) for query in self._queries.values()],
            read_stance(situation, agent.parser),
        )
        with self._advising():
            self._evaluator = prepare_evaluator(opened, agent.solver, asked, pose, stance, situation)
        self.map = self._evaluator.object_map
        for text in texts:  # A label or a nickname means its object, whatever its words might say.
            if self.map.labelled(text):
                self._queries[text] = Query((text,))
                self._readings.pop(text, None)

    @property
    def caveat(self) -> str:
        """A last line that names what was passed over, or an empty string."""
        return f"\nNot checked: {describe_conditions(self._skipped)}." if self._skipped else ""

    def restate(self, text: str) -> str:
        return format_query(self._queries[text])

    def find(self, text: str) -> list[int]:
        """Return the objects that fit a description, best first."""
        with self._advising():
            matches = self._evaluate(text).find(self._queries[text].questions[0])
        unused = self._readings[text].unused if text in self._readings else ()
        self._skipped += [*matches.skipped, *(call("described", f'"{word}"') for word in unused)]
        return matches.indices

    def list_exactly(self, text: str) -> list[int]:
        """Return all that meet a description, of which no word may be passed over."""
        with self._advising():
            if text in self._readings and not self._readings[text].understood:
                raise Unmeasurable("not_understood", "not_understood")
            return self._evaluate(text).list_exactly(self._queries[text].questions[0])

    def measure(self, question: Node) -> Measurement:
        with self._advising():
            return self._evaluator.answer(question)

    def require_asker(self) -> Pose:
        try:
            found = self._evaluator.answer(call("where", call("me")))
            if found.pose and found.oriented and not found.shortfall and found.result.agreement >= _PLACED:
                return found.pose
        except Unmeasurable as error:
            if error.reason != "no_position":
                raise SpatioRouteError(explain_cause(error)) from error
        raise SpatioRouteError(
            "Give a pose, or a situation that names what the asker stands by and faces (see list_objects)."
        )

    def _choose_query(self, text: str) -> Query:
        """Return a description's query. A known name, or a text that gives no set of objects, is taken as a name."""
        query = self._readings[text].query if text in self._readings else None
        if query and len(query.questions) == 1 and type_of(query.questions[0]) in ("objects", "text"):
            return query
        return Query((text.strip()[:MAX_NAME] or "nothing",))

    def _evaluate(self, text: str) -> Evaluator:
        """A description that gives its own viewpoint is not taken from where the asker happens to be."""
        stance = self._queries[text].stance
        return replace(self._evaluator, asker=None, stance=stance) if stance else self._evaluator

    @contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except Unmeasurable as error:
            advice = "Use locate_object, with a pose." if error.reason == "no_position" else "Try ask_scene."
            if error.cause == "unseen":
                names = ", ".join(sorted({found.name for found in self.map.objects}))
                advice = f"That does not prove that there is none. The map has: {names}. {advice}"
            raise SpatioRouteError(f"{explain_cause(error)} {advice}") from error
