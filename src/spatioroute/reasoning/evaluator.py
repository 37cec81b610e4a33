"""The one way from a query to an answer. The graph, the tools and the viewer all come in here."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatioroute.geometry import Floats
from spatioroute.geometry.poses import Pose
from spatioroute.mapping.names import Match, canonical, match
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.confidence import (
    CALIBRATED_ON_SCANS,
    describe_map_doubt,
    describe_wording_doubt,
    rate_map,
    rate_wording,
)
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.grounding.viewpoint import Viewpoint
from spatioroute.reasoning.measuring import measure
from spatioroute.reasoning.measuring.quantities import measure_metres
from spatioroute.reasoning.placing.stance import Situation, follow, imagine, place
from spatioroute.reasoning.queries import Call, Node, conditions_of, name_of, walk
from spatioroute.reasoning.results import Result
from spatioroute.reasoning.samples import Poses
from spatioroute.reasoning.wording.sentences import note_rivals, note_unchecked, word
from spatioroute.reasoning.wording.speaker import Speaker

_PLACED = 0.4  # The share of a situation that must be usable.
_FOUND = 0.3  # Below this, what a query describes is not on the map.
_DECIDED = 0.6  # The share of the samples that must agree: of two choices, one always has half.
_CERTAIN = 0.85  # From this share, the map settles it whatever people's answers to such questions are like.
_LIKELY = 0.5  # Otherwise, the calibrated confidence from which it is worth giving.
# To be measured, an answer needs these: that a scan's map is right, and its confidence where words placed the asker.
_SURE_OF_MAP, _SURE_OF_POSE = 0.65, 0.6
_FITS = 0.5
# How well a search must fit an object of another name: beside how well it fits the best, and at all.
_SECOND_NAME, _LEAST_FOUND = 0.6, 0.25


@dataclass(frozen=True)
class Measurement:
    result: Result
    answer: str
    sentence: str
    pose: Pose | None  # Where the asker is, if the answer used that.
    oriented: bool  # The heading of that pose is known.
    objects_probability: float  # That the objects are the ones meant.
    pose_probability: float  # That the situation could be used.
    unseen_landmark: str  # A thing by which the situation places the asker, and which the map lacks.
    rivals: dict[Node, list[int]]  # All that fit "the chair", where one was wanted and several do.
    faint: bool  # It rests on an unlikely object, which is on the map only because it was asked for.
    from_words: bool  # The asker was placed by a situation, and not by a pose.
    wording_features: Floats | None  # From these comes how likely a person is to give this answer,
    map_features: Floats | None  # and from these, how likely a scan's map is to be right about it.

    @cached_property
    def map_probability(self) -> float:
        return 1 if self.map_features is None else rate_map(self.map_features)

    @cached_property
    def confidence(self) -> float | None:
        """The probability that it is right, if the question was read rightly, or None where that is not calibrated."""
        by_people = None if self.wording_features is None else rate_wording(self.wording_features)
        if self.map_features is None:
            return by_people
        if self.from_words:
            return by_people and by_people * self.map_probability
        return self.map_probability if self.result.question.op in CALIBRATED_ON_SCANS else None

    @property
    def shortfall(self) -> Unmeasurable | None:
        """Why it is only a guess, or None if it deserves to be called measured."""
        if self.pose_probability < _PLACED:
            if self.unseen_landmark:
                return Unmeasurable("no_position", "landmark_unseen", name=self.unseen_landmark)
            return Unmeasurable("no_position", "not_placed")
        if self.objects_probability < _FOUND:
            return Unmeasurable("not_found", "nothing_surely_fits")
        agreement = self.result.agreement
        if not (
            self.result.settled
            or agreement >= _CERTAIN
            or (agreement >= _DECIDED and (self.confidence or 1) >= _LIKELY)
        ):
            return Unmeasurable("ambiguous", "unsettled")
        if (
            self.faint
            or self.map_probability < _SURE_OF_MAP
            or (self.from_words and (self.confidence or 1) < _SURE_OF_POSE)
        ):
            return Unmeasurable("ambiguous", "doubtful")
        return None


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
            self.asker.find_unseen(self.object_map) if placed < _PLACED and isinstance(self.asker, Situation) else "",
            grounder.rivals,
            any(own.requested and own.chance < _FITS for own in (self.object_map.objects[n] for n in result.objects)),
            bool(viewpoint.used and not viewpoint.used.stated),
            describe_wording_doubt(grounder, result),
            describe_map_doubt(grounder, result),
        )

    def find(self, description: Node) -> Matches:
        """Return the objects that a person's description fits, best first, or raise `Unmeasurable`."""
        grounder = self.start(lenient=True, loose=True, subject=description)
        if not conditions_of(description):  # A bare name means all that go by it, however sure the map is of each.
            strict = self.start().select(description)
            return Matches(self._rank_named(strict, name_of(description)), [], None)
        things = grounder.select(description)
        scores = grounder.viewpoint.mean(things.scores) * grounder.weigh_existence(things) ** 0.2
        order = np.argsort(-scores, kind="stable")
        fitting = [things.indices[column] for column in order if scores[column] >= _FITS * scores.max()]
        return Matches(fitting, grounder.skipped, grounder.viewpoint.find_pose())

    def _rank_named(self, things: Selection, name: str) -> list[int]:
        """Return the things that a name means, best first. One that only may go by it is left out, if others do."""
        objects, fits = (
            [self.object_map.objects[index] for index in things.indices],
            self.object_map.fits(name)[things.indices],
        )
        rivals = [
            max((fit for other, fit in found.other_names if match(canonical(name), other) < Match.NARROWER), default=0)
            for found in objects
        ]
        odds = things.scores[0] * self.object_map.chances[things.indices] / np.add(1, rivals)
        least = max(_SECOND_NAME * fits.max(), _LEAST_FOUND)
        if not (
            ranked := [things.indices[own] for own in np.argsort(-odds, kind="stable") if not 0 < fits[own] < least]
        ):
            raise Unmeasurable("not_found", "unseen", name=name)
        return ranked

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
