"""The work of the `parse` and `measure` nodes: reads a question, takes it to the map, and hands on what is left."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from spatioroute.graph.asking import prepare_evaluator
from spatioroute.graph.deciding import choose_answerer, find_topic, is_about_looks
from spatioroute.graph.state import Asked, Doubt, Finding, Parsed
from spatioroute.language.conversation import read_question
from spatioroute.language.reading import Parser, Reading
from spatioroute.language.situation import read_stance
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.reconstruction.sfm import ReconstructionError
from spatioroute.prompts.extract import UNKNOWN, choose
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator, Measurement
from spatioroute.reasoning.measuring.bearings import find_landmark
from spatioroute.reasoning.queries import (
    Node,
    conditions_of,
    format_node,
    format_query,
    name_of,
    op_of,
    parse_query,
    walk,
)
from spatioroute.reasoning.results import Quantity, Route
from spatioroute.reasoning.wording.phrases import explain_cause, is_plural, join_phrases
from spatioroute.reasoning.wording.sentences import word_range
from spatioroute.reasoning.wording.speaker import Speaker
from spatioroute.store.opened import OpenScene

# In a guess, the confidence below which the VLM is more often right than the map: with frames, and without.
_VLM_SEEING, _VLM_BLIND = 0.3, 0.1
_MOST_CHOICES = 8
_ESTIMATED = 'The scale is estimated. To fix it, put a line such as "set door height to 2.03 m" in {}.'
NOTHING_SEEN = Finding(source="none", text=UNKNOWN, reason="no_map", sentence="I have seen nothing yet.")


@dataclass(frozen=True)
class _Attempt:
    """What the map makes of one statement. With a `shortfall`, its measurement is at best a guess."""

    measurement: Measurement | None = None
    shortfall: Unmeasurable | None = None

    @property
    def sentence(self) -> str:
        return (
            explain_cause(self.shortfall) if self.shortfall else self.measurement.sentence if self.measurement else ""
        )


def parse_asked(asked: Asked, parser: Parser) -> Parsed:
    reading = read_question(asked["question"], asked["history"], asked["options"], parser)
    stance = read_stance(asked["situation"], parser) if asked["pose"] is None else ()
    return Parsed(
        query=format_query(reading.query) if reading.query else "",
        probability=reading.probability,
        unused=list(reading.unused),
        stance="; ".join(map(format_node, stance)),
    )


def mark_guess(excuse: str, sentence: str) -> str:
    return f"{excuse} My guess: {sentence}".strip()


def _find_doubt(object_map: ObjectMap, measurement: Measurement | None, shortfall: Unmeasurable | None) -> Doubt | None:
    if shortfall and shortfall.reason == "no_position":
        return Doubt(question="Where are you, and what are you facing?", choices=[], thing="")
    if (
        not measurement
        or (shortfall and shortfall.reason != "ambiguous")
        or op_of(measurement.result.question) == "where"
    ):
        return None
    for thing, indices in measurement.rivals.items():
        if name_of(thing) and not is_plural(name_of(thing)) and not conditions_of(thing):
            speaker, labels = Speaker(object_map), [object_map.labels[index] for index in indices[:_MOST_CHOICES]]
            marks = (find_landmark(object_map, index) for index in indices)
            listed = "; ".join(
                f"{label}, {speaker.landmark(mark)}" if mark else label
                for label, mark in zip(labels, marks, strict=False)
            )
            return Doubt(question=f"Which one? {listed}.", choices=labels, thing=format_node(thing))
    return None


def _is_worth_giving(measurement: Measurement, shortfall: Unmeasurable) -> bool:
    """Return whether to give the map's answer with its doubt, though nobody asked for guesses. A count has a range."""
    return shortfall.cause == "doubtful" or (
        shortfall.cause == "unsettled" and measurement.result.question.op == "count"
    )


class Measuring:
    """One question on its way through the map. With `guess`, a marked guess is given in place of `unknown`.

    `sees` says whether the policy shows the VLM any frames.
    """

    def __init__(
        self, opened: OpenScene, asked: Asked, parsed: Parsed, config: SolverConfig, guess: bool, sees: bool
    ) -> None:
        self._sees = sees
        self._opened, self._asked, self._parsed, self._config, self._guess = opened, asked, parsed, config, guess
        self._query = parse_query(parsed["query"]) if parsed["query"] else None
        self._reading = Reading(self._query, parsed["probability"], tuple(parsed["unused"]))
        self.doubt: Doubt | None = None  # What the user could settle. It is known after `run`.
        self._questions = self._query.questions if self._query else ()

    def run(self) -> tuple[Finding, Sequence[str]]:
        """Return a finding and the map's notes. A finding with no `source` is left for the VLM to complete."""
        if self._opened.is_empty:
            return NOTHING_SEEN, ()
        try:
            evaluator = self._open_map()
        except Unmeasurable as error:
            return self._hand_over(error, ())
        attempts, notes = (
            [self._attempt(evaluator, question) for question in self._questions],
            evaluator.object_map.notes,
        )
        first, shortfall = attempts[0].measurement, attempts[0].shortfall
        self.doubt = _find_doubt(evaluator.object_map, first, shortfall)
        if first and self._asked["options"] and not choose(first.answer, self._asked["options"]).isupper():
            return self._hand_over(Unmeasurable("not_understood", "no_option"), notes)
        if first and (
            shortfall is None or _is_worth_giving(first, shortfall) or (self._guess and self._beats_vlm(first))
        ):
            if evaluator.object_map.estimated and "about" in first.answer:
                corrections = self._opened.corrections
                notes = [*notes, _ESTIMATED.format(corrections.name if corrections else "its corrections")]
            return self._report(evaluator, attempts, first), notes
        assert shortfall is not None
        return self._hand_over(shortfall, notes)

    def _open_map(self) -> Evaluator:
        """Return the evaluator, or raise `Unmeasurable`. What needs no map is refused without the wait for one."""
        opened, first = self._opened, self._questions[0] if self._questions else None
        if first is None or op_of(first) == "unsupported":
            raise Unmeasurable("not_understood", "not_understood")
        map_shows_it = opened.supplied and "it" not in map(op_of, walk(first))
        for_the_eyes = op_of(first) in ("look", "other") or (is_about_looks(first) and not map_shows_it)
        if for_the_eyes or (op_of(first) == "in_view" and not opened.live):
            raise Unmeasurable("not_spatial", "only_a_map")
        if not self._guess and (misread := self._find_misreading()):
            raise misread
        if op_of(first) in ("last_seen", "changes", "moved") and not opened.live:
            raise Unmeasurable("no_map", "no_past")
        if not opened.can_measure:
            raise Unmeasurable("no_map", "no_map")
        try:
            return self.prepare()
        except ReconstructionError as error:
            raise Unmeasurable("no_map", "mapping_failed", words=str(error)) from error

    def prepare(self) -> Evaluator:
        assert self._query is not None
        stance = parse_query(self._parsed["stance"]).stance if self._parsed["stance"] else ()
        pose, situation = self._asked["pose"], self._asked["situation"]
        return prepare_evaluator(self._opened, self._config, [self._query], pose, stance, situation)

    def _find_misreading(self) -> Unmeasurable | None:
        if unused := self._reading.unused:
            return Unmeasurable("not_understood", "unused_words", words=join_phrases([f'"{word}"' for word in unused]))
        return None if self._reading.understood else Unmeasurable("not_understood", "not_understood")

    def _attempt(self, evaluator: Evaluator, question: Node) -> _Attempt:
        try:
            measurement = evaluator.answer(question, words=self._asked["question"])
            attempt = _Attempt(measurement, measurement.shortfall)
        except Unmeasurable as error:
            attempt = _Attempt(None, error)
            with contextlib.suppress(Unmeasurable):
                attempt = _Attempt(evaluator.answer(question, lenient=True) if self._guess else None, error)
        return _Attempt(attempt.measurement, self._find_misreading() or attempt.shortfall)

    def _beats_vlm(self, measurement: Measurement) -> bool:
        rough = measurement.result.agreement * measurement.objects_probability
        return (measurement.confidence or rough) > (_VLM_BLIND if self._opened.scene is None else _VLM_SEEING)

    def _report(self, evaluator: Evaluator, attempts: list[_Attempt], first: Measurement) -> Finding:
        """Of two questions, the first gives the short answer, unless they are of one kind. The sentence has both."""
        object_map, shortfall, probability = evaluator.object_map, attempts[0].shortfall, self._reading.probability
        later = [None if attempt.shortfall else attempt.measurement for attempt in attempts[1:]]
        alike = [
            own
            for own, question in zip(later, self._questions[1:], strict=True)
            if op_of(question) == op_of(self._questions[0])
        ]
        results = [measurement.result for measurement in (first, *later) if measurement]
        indices = list(dict.fromkeys(index for result in results for index in result.objects))
        route = next((result for result in results if isinstance(result, Route)), None)
        sentence = " ".join(dict.fromkeys(attempt.sentence for attempt in attempts))
        text = ", ".join(own.answer if own else UNKNOWN for own in (first, *alike))
        if shortfall:
            sentence = mark_guess(explain_cause(shortfall), first.sentence)
        if shortfall and shortfall.reason == "ambiguous" and isinstance(first.result, Quantity) and first.result.bounds:
            sentence = f"{first.sentence} I am not sure of that: it is probably {word_range(first.result)}."
            text = text if self._guess or self._asked["options"] else word_range(first.result)
        return Finding(
            source="geometry",
            text=text,
            sentence=sentence,
            confidence=None
            if first.confidence is None or probability is None
            else round(first.confidence * probability, 3),
            reason=shortfall.reason if shortfall else None,
            evidence="; ".join(map(Speaker(object_map, first.pose).evidence, indices)) or "no object",
            model=object_map.origin,
            pose=first.pose,
            route=list(route.corners) if route else None,
            objects=[object_map.objects[index].model_dump(mode="json") for index in indices],
        )

    def _hand_over(self, shortfall: Unmeasurable, notes: Sequence[str]) -> tuple[Finding, Sequence[str]]:
        opened, first = self._opened, self._questions[0] if self._questions else None
        topic, sees = find_topic(first, searched=not opened.supplied), opened.scene is not None and self._sees
        answerer, excuse = choose_answerer(shortfall.reason, topic, sees, self._guess), explain_cause(shortfall)
        if answerer == "nobody":
            return Finding(source="none", text=UNKNOWN, reason=shortfall.reason, sentence=excuse), notes
        marked = answerer == "vlm guess" and not (sees and first and is_about_looks(first))
        return Finding(reason=shortfall.reason, sentence=excuse if marked else ""), ()
