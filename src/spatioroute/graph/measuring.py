"""Takes a question to the map, and decides who answers: the map, the VLM, or nobody."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spatioroute.geometry.poses import Pose
from spatioroute.graph.state import Asked, Finding
from spatioroute.language.reader import Reading, read_question
from spatioroute.language.situation import read_situation
from spatioroute.mapping.objects import ObjectMap
from spatioroute.mapping.reconstruction.sfm import ReconstructionError
from spatioroute.prompts.extract import UNKNOWN, choose
from spatioroute.reasoning.query import Kind, Query, Stance, Thing
from spatioroute.reasoning.rules.history import NO_PAST
from spatioroute.reasoning.solve import Solution, best_guess, evidence_of, facing, pick, solve
from spatioroute.reasoning.viewpoint import Reason, Unmeasurable
from spatioroute.scenes.check import ScanError
from spatioroute.store.asker import locate_asker
from spatioroute.store.opened import OpenScene

SURE = 0.5  # The confidence from which the map's answer counts as measured.
_DECIDED = 0.6  # The share of the asker's poses that must agree too: of two choices, one always has half.
_FITTING = 0.3  # Below this, what the question describes is not on the map.
DOUBT = 0.6  # Above this share of a situation unused, the asker is not placed.
# In a guess, the confidence below which the VLM is more often right than the map: with frames, and without.
_VLM_SEEING, _VLM_BLIND = 0.3, 0.1
_LOOKS = (Kind.COLOR, Kind.SHAPE)
_SEEKING = (Kind.WHERE, Kind.LANDMARK, Kind.EXISTS)
_ESTIMATED = 'The scale is estimated. To fix it, put a line such as "set door height to 2.03 m" in {}.'
NOTHING_SEEN = Finding(source="none", text=UNKNOWN, reason="no_map", sentence="I have seen nothing yet.")
_NO_MAP = "I have no map of this scene: that needs a video of a walk through it, or a scan."
_NOT_UNDERSTOOD = "I did not understand that well enough to measure it."


@dataclass(frozen=True)
class _Attempt:
    """What the map makes of one query. With a `reason`, its solution is at best a guess."""

    solution: Solution | None = None
    reason: Reason | None = None
    excuse: str = ""
    notes: Sequence[str] = ()

    @property
    def sentence(self) -> str:
        return self.solution.verdict.sentence if self.solution and not self.reason else self.excuse


def measure(room: OpenScene, asked: Asked, guess: bool) -> tuple[Finding, Sequence[str]]:
    """A finding with no `source` is left for the VLM to complete. Any other comes with the map's notes."""
    if room.is_empty:
        return NOTHING_SEEN, ()
    reading = read_question(asked["question"], asked["history"], asked["options"])
    finding, first = _consult(room, asked, reading, guess)
    if first.reason is None:
        return finding | Finding(source="geometry"), first.notes
    sees = room.scene is not None
    if guess and first.solution and first.solution.confidence > (_VLM_SEEING if sees else _VLM_BLIND):
        sentence = guessed(first.excuse, first.solution.verdict.sentence)
        return finding | Finding(source="geometry", sentence=sentence), first.notes
    unmeasured = Finding(reason=first.reason, sentence=first.excuse, pose=finding.get("pose"))
    # A detector has been through every view for it. A small VLM, asked where it is, makes up a place.
    sought = first.reason == "not_found" and reading.queries[0].kind in _SEEKING and not room.supplied and not guess
    if sees and not reading.spatial and not sought:
        # Where the map was tried and fell short, the VLM's word is marked as a guess.
        tried = first.reason in ("not_found", "ambiguous") and reading.queries[0].kind not in _LOOKS
        return unmeasured | Finding(sentence=first.excuse if tried else "") | _in_focus(room, asked, reading), ()
    unmeasured |= Finding(sentence=first.excuse or "I have only a map of this scene, which does not show that.")
    return (unmeasured, ()) if guess else (unmeasured | Finding(source="none", text=UNKNOWN), first.notes)


def guessed(excuse: str, sentence: str) -> str:
    return f"{excuse} My guess: {sentence}".strip()


def _consult(room: OpenScene, asked: Asked, reading: Reading, guess: bool) -> tuple[Finding, _Attempt]:
    if not reading.queries and (reading.spatial or reading.loose):
        return {}, _Attempt(None, "not_understood", _NOT_UNDERSTOOD)
    if not reading.queries or _is_for_the_eyes(room, reading.queries[0]):
        return {}, _Attempt(None, "not_spatial")
    if reading.queries[0].kind in (Kind.LAST_SEEN, Kind.MOVED) and not room.live:  # Known without the wait for a map.
        return {}, _Attempt(None, "no_map", NO_PAST)
    if not room.can_measure:
        return {}, _Attempt(None, "no_map", _NO_MAP)
    if reading.loose and not guess:
        return {}, _Attempt(None, "not_understood", _NOT_UNDERSTOOD)
    try:
        mapped, asker = _on_map(room, asked, reading, [thing for query in reading.queries for thing in query.parts()])
    except ReconstructionError as error:
        return {}, _Attempt(None, "no_map", f"I could not map this scene. {error}")
    attempts = [_attempt(mapped, query, asker, reading.loose, guess) for query in reading.queries]
    if (first := attempts[0]).solution is None:
        return {}, replace(first, notes=mapped.notes)  # What was not seen may be in a part that was not mapped.
    if asked["options"] and not choose(first.solution.verdict.answer, asked["options"]).isupper():
        return {}, _Attempt(None, "not_understood", "What I measure is none of the options.")
    finding = _finding(mapped, reading, attempts)
    scale = (
        [_ESTIMATED.format(room.corrections.name if room.corrections else "its corrections")]
        if mapped.estimated and "about" in finding["text"]
        else []
    )
    return finding, replace(first, notes=[*mapped.notes, *scale])


def _is_for_the_eyes(room: OpenScene, query: Query) -> bool:
    """The frames show how a thing looks, with no wait for a map."""
    return (query.kind in _LOOKS and not room.supplied) or (query.kind == Kind.IN_VIEW and not room.live)


def _in_focus(room: OpenScene, asked: Asked, reading: Reading) -> Finding:
    """For "what color is the chair on my left?", that chair, whose best view the VLM is then shown."""
    if room.live and reading.queries and reading.queries[0].kind == Kind.IN_VIEW:
        return Finding(frames=list(room.newest().frames))
    if not (reading.focus and reading.focus.singled_out and room.can_measure) or room.needs_reconstruction:
        return {}
    try:
        mapped, asker = _on_map(room, asked, reading, reading.focus.parts())
    except ScanError:
        return {}
    if (picked := pick(mapped, reading.focus, asker)) is None:
        return {}
    number, pose = picked
    return Finding(
        objects=[mapped.objects[number].model_dump(mode="json")], pose=pose, evidence=evidence_of(mapped, number, pose)
    )


def _on_map(
    room: OpenScene, asked: Asked, reading: Reading, things: list[Thing]
) -> tuple[ObjectMap, Stance | Pose | None]:
    """The map, and the asker on it. What a question supposes comes before a pose."""
    stance = read_situation("" if asked["pose"] else asked["situation"], reading.supposition)
    mapped = room.map([*(name for thing in things for name in thing.names), *(clue.name for clue in stance.clues)])
    mapped, pose = locate_asker(room, mapped, asked["pose"])
    if pose is None or stance.located:
        return mapped, stance
    return mapped, facing(mapped, pose, stance) if stance.clues else pose


def _attempt(room: ObjectMap, query: Query, asker: Stance | Pose | None, loose: bool, guess: bool) -> _Attempt:
    try:
        attempt = _judged(solve(room, query, asker, loose))
    except Unmeasurable as error:
        attempt = _Attempt(best_guess(room, query, asker) if guess else None, error.reason, error.sentence)
    return replace(attempt, reason="not_understood", excuse=_NOT_UNDERSTOOD) if loose else attempt


def _judged(solution: Solution) -> _Attempt:
    if solution.doubt > DOUBT:
        return _Attempt(solution, "no_position", "I cannot place you from that. Tell me what you stand by and face.")
    if solution.fitting < _FITTING:
        return _Attempt(solution, "not_found", "I have seen nothing that surely fits that.")
    if (solution.confidence < SURE or solution.verdict.chance < _DECIDED) and not solution.verdict.settled:
        return _Attempt(solution, "ambiguous", "The map does not settle that.")
    return _Attempt(solution)


def _finding(room: ObjectMap, reading: Reading, attempts: list[_Attempt]) -> Finding:
    """Of two questions, the first gives the short answer, and the sentence has both."""
    first, kind = attempts[0].solution, reading.queries[0].kind
    assert first is not None
    measured = [first, *(attempt.solution for attempt in attempts[1:] if attempt.solution and not attempt.reason)]
    alike = [attempt for attempt, query in zip(attempts, reading.queries, strict=True) if query.kind == kind]
    answers = [a.solution.verdict.answer if a.solution and not a.reason else UNKNOWN for a in alike[1:]]
    numbers = list(dict.fromkeys(number for solution in measured for number in solution.verdict.objects))
    return Finding(
        text=", ".join([first.verdict.answer, *answers]),
        sentence=" ".join(dict.fromkeys(attempt.sentence for attempt in attempts)),
        confidence=round(first.confidence, 3),
        reason=attempts[0].reason,
        evidence="; ".join(evidence_of(room, number, first.verdict.pose) for number in numbers) or "no object",
        model=room.origin,
        pose=first.verdict.pose,
        route=next((list(solution.verdict.route) for solution in measured if solution.verdict.route), None),
        objects=[room.objects[number].model_dump(mode="json") for number in numbers],
    )
