"""The one way from a query to an answer. The graph, the tools and the viewer all come in here."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatioroute.fitted import load_weights, sigmoid
from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.colors import WEIGHTS
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.viewpoint import Viewpoint
from spatioroute.reasoning.measuring import measure
from spatioroute.reasoning.measuring.quantities import measure_metres
from spatioroute.reasoning.placing.stance import Situation, follow, imagine, place
from spatioroute.reasoning.queries import Call, Node, conditions_of, name_of, walk
from spatioroute.reasoning.results import Result, Truth
from spatioroute.reasoning.samples import Poses
from spatioroute.reasoning.wording.sentences import note_rivals, note_unchecked, word
from spatioroute.reasoning.wording.speaker import Speaker

# The questions that SQA3D can score, in groups that share their calibration. It words other answers too freely.
CALIBRATED = (
    ("direction",),
    ("count",),
    ("parity", "odd", "even", "divisible"),
    ("which",),
    ("is",),
    ("exists",),
    ("name",),
    ("color",),
    ("shape",),
    ("clear",),
)
_PLACED = 0.4  # The share of a situation that must be usable.
_FOUND = 0.3  # Below this, what a query describes is not on the map.
_DECIDED = 0.6  # The share of the samples that must agree: of two choices, one always has half.
_CERTAIN = 0.85  # From this share, the map settles it whatever people's answers to such questions are like.
_SURE = 0.5  # Otherwise, the calibrated confidence that makes an answer measured.
_FITS = 0.5


@dataclass(frozen=True)
class Measurement:
    result: Result
    answer: str
    sentence: str
    pose: Pose | None  # Where the asker is, if the answer used that.
    oriented: bool  # The heading of that pose is known.
    objects_probability: float  # That the objects are the ones meant.
    pose_probability: float  # That the situation could be used.
    features: Floats | None  # What the confidence is made from, or None for a question that is not calibrated.

    @cached_property
    def confidence(self) -> float | None:
        """The probability that a person would give this answer, if the question was read rightly."""
        return None if self.features is None else float(sigmoid(self.features @ load_weights(WEIGHTS)["confidence"]))

    @property
    def shortfall(self) -> Unmeasurable | None:
        """Why it is only a guess, or None if it deserves to be called measured."""
        if self.pose_probability < _PLACED:
            return Unmeasurable("no_position", "not_placed")
        if self.objects_probability < _FOUND:
            return Unmeasurable("not_found", "nothing_surely_fits")
        agreement = self.result.agreement
        if self.result.settled or agreement >= _CERTAIN or (agreement >= _DECIDED and (self.confidence or 1) >= _SURE):
            return None
        return Unmeasurable("ambiguous", "unsettled")


@dataclass(frozen=True)
class Matches:
    """What a description finds."""

    indices: list[int]  # Best first.
    skipped: list[Call]  # The conditions that could not be checked.
    pose: Pose | None


@dataclass(frozen=True)
class Evaluator:
    """Answers queries on one map, for one asker.

    Args:
        object_map: The map.
        asker: Where the asker is, if that is known: a pose, or what a situation says.
        stance: What the query itself supposes on top of that: whom they face, and their turns and steps.
        config: The parameters of the relations.
    """

    object_map: ObjectMap
    asker: Pose | Situation | None = None
    stance: Sequence[Call] = ()
    config: SolverConfig = SolverConfig()  # noqa: RUF009 - it is frozen.

    def answer(self, question: Node, lenient: bool = False, words: str = "") -> Measurement:
        """Ground, measure and word one statement, or raise `Unmeasurable`.

        With `lenient` it passes over what the map lacks, as a guess may. `words` are the asker's own.
        """
        grounder = self.start(lenient=lenient, subject=question)
        result, viewpoint = measure(grounder, question), grounder.viewpoint
        pose = viewpoint.find_pose(result.support)
        speaker = Speaker(self.object_map, pose, pose is not None and viewpoint.oriented, words)
        answer, sentence = word(result, speaker)
        sentence += note_rivals(grounder.rivals, result, speaker) + note_unchecked(grounder.skipped)
        placed = viewpoint.used.probability if viewpoint.used else 1
        return Measurement(
            result,
            answer,
            sentence,
            pose,
            speaker.oriented,
            grounder.probability,
            placed,
            _describe_doubt(grounder, result),
        )

    def find(self, description: Node) -> Matches:
        """Return the objects that a person's description fits, best first, or raise `Unmeasurable`."""
        grounder = self.start(lenient=True, loose=True, subject=description)
        things = grounder.select(description)
        scores = grounder.viewpoint.mean(things.scores) * grounder.weigh_existence(things) ** 0.2
        order = np.argsort(-scores, kind="stable")
        if not conditions_of(description):  # A bare name means all that go by it, however sure the map is of each.
            strict = self.start().select(description).indices
            return Matches([things.indices[column] for column in order if things.indices[column] in strict], [], None)
        fitting = [things.indices[column] for column in order if scores[column] >= _FITS * scores.max()]
        return Matches(fitting, grounder.skipped, grounder.viewpoint.find_pose())

    def list_exactly(self, description: Node) -> list[int]:
        """Return all the objects that meet a description's conditions, or raise `Unmeasurable`."""
        grounder = self.start(subject=description)
        things = grounder.select(description, counting=True)
        if grounder.probability < _FOUND:
            raise Unmeasurable("not_found", "nothing_fits", thing=description)
        return [
            index
            for index, score in zip(things.indices, grounder.viewpoint.mean(things.scores), strict=True)
            if score > _FITS
        ]

    def pick(self, description: Node) -> tuple[int, Pose | None] | None:
        """Return the one object that a description means and the asker's pose, if the map leaves little doubt of it."""
        with contextlib.suppress(Unmeasurable):
            grounder = self.start(subject=description)
            things = grounder.pick(description)
            odds = grounder.viewpoint.mean(things.scores)
            if odds.max() * grounder.probability > _FITS:
                return things.indices[int(odds.argmax())], grounder.viewpoint.find_pose()
        return None

    def start(self, lenient: bool = False, loose: bool = False, subject: Node | None = None) -> Grounder:
        """Return a new grounder. `subject` is what an imagined viewer would look at."""
        if not self.object_map.objects:
            raise Unmeasurable("not_found", "no_objects")

        def locate() -> Poses | None:
            poses = self._locate(lenient)
            if poses is None and subject is not None and (loose or self.stance):
                described = subject if loose else next((node for node in walk(subject) if name_of(node)), subject)
                return imagine(self._ground(Viewpoint(lambda: None), True, loose), self.stance, described)
            return poses

        mentioned = {clue.name for clue in self.asker.clues} if isinstance(self.asker, Situation) else set()
        turned = any(statement.op == "turn" for statement in self.stance)
        return self._ground(Viewpoint(locate, turned, mentioned), lenient, loose)

    def _ground(self, viewpoint: Viewpoint, lenient: bool, loose: bool = False) -> Grounder:
        return Grounder(self.object_map, viewpoint, self.config, measure_metres, lenient, loose)

    def _locate(self, lenient: bool) -> Poses | None:
        grounder = self._ground(Viewpoint(lambda: None), lenient)
        if isinstance(self.asker, Situation):
            poses = place(grounder, self.asker)
        elif self.asker is not None:
            self.object_map.require_near(*self.asker[:2])
            poses = Poses.at(self.asker)
        else:
            return None
        return poses and follow(self._ground(Viewpoint(lambda: poses), lenient), poses, self.stance)


def _describe_doubt(grounder: Grounder, result: Result) -> Floats | None:
    """Return the features from which training/answers.py fits the confidence."""
    group = next((index for index, ops in enumerate(CALIBRATED) if result.question.op in ops), None)
    if group is None:
        return None
    object_map, used, agreement = grounder.map, grounder.viewpoint.used, float(np.clip(result.agreement, 0.02, 0.98))
    odds, own = np.log(agreement / (1 - agreement)), np.eye(len(CALIBRATED))[group]
    shared = [
        odds,
        1 - used.find_likeliest(grounder.viewpoint.weights)[1] if used else 0,
        1 - used.probability if used else 0,
        np.log(grounder.probability + 0.05),
        bool(grounder.skipped),
        1 - float(object_map.chances[object_map.things].mean()) if object_map.things else 0,
        isinstance(result, Truth) and not result.holds,
    ]
    return np.concatenate([shared, own, own * odds])
