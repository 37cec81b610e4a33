"""Turns the `objects` parts of a query into scored objects of a map."""

import contextlib
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from spatioroute.geometry import Floats
from spatioroute.mapping.names import Match, canonical
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.priors import Priors
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.choices import is_choice, score_choice
from spatioroute.reasoning.grounding.conditions import score_condition
from spatioroute.reasoning.grounding.names import match_name
from spatioroute.reasoning.grounding.rooms import is_room
from spatioroute.reasoning.grounding.selection import Selection
from spatioroute.reasoning.grounding.viewpoint import Viewpoint
from spatioroute.reasoning.queries import Call, Node, conditions_of, format_node, name_of, op_of
from spatioroute.reasoning.samples import draw
from spatioroute.reasoning.space import space_of

_UNCHECKED = 0.2  # How well a set fits a map that cannot check what the set is said to be.
_NEIGHBOURLY = 3  # How strongly a guess prefers the usual neighbours of a thing that the map lacks.
_DOUBTFUL_ANCHORS, _MOST_ANCHORS = 16, 256
_PRESUMED = 0.5  # The power of a name's fit that counts. Whoever says "the oven" tells us that there is one.
_RIVAL = 0.6  # Another object fits too if it scores this share of the best one's score.


class Grounder:
    """Grounds the parts of one query, and keeps what that showed.

    Args:
        object_map: The map.
        viewpoint: Where the viewer may be.
        config: The parameters of the relations.
        measure: Measures a length that a condition holds, as in "taller than the table". It returns (samples,) metres.
        lenient: Pass over a condition that the map cannot check, as a guess or a search may.
        loose: Take conditions as loosely as people mean them when they describe one object among others.
    """

    def __init__(
        self,
        object_map: ObjectMap,
        viewpoint: Viewpoint,
        config: SolverConfig,
        measure: Callable[["Grounder", Node], Floats],
        lenient: bool = False,
        loose: bool = False,
    ) -> None:
        self.map: ObjectMap = object_map
        self.viewpoint, self.config, self.lenient, self.loose = viewpoint, config, lenient, loose
        self.space, self.measure_length = space_of(object_map), partial(measure, self)
        self.probability = 1.0  # How well the worst of the query's descriptions fits the map.
        self.presence = 1.0  # How likely the least certain of the things taken for granted is to be there, so named.
        self.completeness = 1.0  # How likely it is that the map missed nothing that would change the answer.
        self.skipped: list[Call] = []  # The conditions that could not be checked.
        self.rivals: dict[Node, list[int]] = {}  # All that fit "the chair", where one was wanted and several do.
        self._fits: dict[str, dict[int, float]] = {}  # For each name, how well it fits each object that it may mean.
        self._definite: dict[Node, Selection] = {}

    def doubt(self, probability: float) -> None:
        self.probability = min(self.probability, probability)

    def select(self, node: Node, counting: bool = False) -> Selection:
        """Return the objects that fit a part of a query. With `counting`, every condition must be checked."""
        if isinstance(node, Call) and node.op == "either":
            return self._unite(node, counting)
        if op_of(node) not in ("", "objects"):
            raise Unmeasurable("not_understood", "no_antecedent" if op_of(node) in ("it", "those") else "no_object")
        conditions, name = conditions_of(node), name_of(node)
        if self.lenient and not (self.loose or counting) and name and not match_name(self.map, name).any():
            return self._guess_missing(name, conditions)
        directed = not counting and any(condition.op == "bearing" for condition in conditions)
        return self.narrow(self._find_named(name, counting, widen=directed), conditions, counting)

    def narrow(self, things: Selection, conditions: list[Call], counting: bool = False) -> Selection:
        """Return the things, scored by all the conditions. A choice is made among those that the rest leave."""
        for choosing in (False, True):
            members = things.with_scores(things.relative * self.weigh_existence(things))
            for condition in (own for own in conditions if is_choice(own, self.viewpoint) == choosing):
                try:
                    scores = (score_choice if choosing else score_condition)(self, condition, members)
                except Unmeasurable as error:
                    self._skip(condition, error, things, counting)
                    continue
                floor = self.config.loose_floor * self.loose
                things = things.with_scores(things.scores * (floor + (1 - floor) * scores))
            for condition in (own for own in conditions if own.op == "several" and not (choosing or self.lenient)):
                enough = np.clip(things.scores.sum(axis=1, keepdims=True) - condition.numbers[0] + 1, 0, 1)
                things = things.with_scores(things.scores * enough)
        return things

    def select_definite(self, node: Node) -> Selection:
        """Return the objects that "the ..." may mean. Unlike `select`, it takes for granted that there is one."""
        if node not in self._definite:
            things = self.select(node)
            best = things.scores.max(axis=1, initial=0)
            self.viewpoint.presuppose(best + self.config.presupposed)
            self.doubt(float(self.viewpoint.mean(best)))
            if not things.indices:
                raise Unmeasurable("not_found", "nothing_fits", thing=node)
            chances = self.weigh_existence(things)
            self._definite[node] = things.with_scores((things.scores + 1e-4) * chances**2)
            column = int(self.viewpoint.mean(self._definite[node].scores).argmax())
            fit = self._fits.get(name_of(node), {}).get(things.indices[column], 1)
            self.presence = min(self.presence, float(chances[column] * fit**_PRESUMED))
        return self._definite[node]

    def select_anchors(self, node: Node, most: int = _MOST_ANCHORS) -> Selection:
        """Return what a relation is measured from: objects or places, of which the best scores 1.

        All that fit well are kept, and a few that do not. If over `most` fit well, nothing is measured.
        """
        if place := self.select_place(node):
            return place
        anchors = self.select_definite(node)
        anchors = anchors.with_scores(anchors.relative ** (2 if conditions_of(node) else 0.5))
        standing = self.viewpoint.mean(anchors.scores)
        if (fitting := int((standing > 0.5).sum())) > most and not self.lenient:
            raise Unmeasurable("ambiguous", "too_many", thing=node)
        return anchors.take(np.argsort(-standing, kind="stable")[: min(max(fitting, _DOUBTFUL_ANCHORS), most)])

    def select_place(self, node: Node) -> Selection | None:
        """Return the corners, the centre or the walls, if that is what a part of a query means."""
        name = canonical(name_of(node)) or op_of(node)
        if name not in ("corner", "centre", "wall"):
            return None
        boxes = self.space.walls if name == "wall" else self.space.corners if name == "corner" else self.space.centre
        return self.narrow(Selection.of_places(boxes), conditions_of(node))

    def pick(self, node: Node) -> Selection:
        """Return the objects that "the ..." may mean, with the probability of each. A nearer one is likelier."""
        things = self.select_definite(node)
        odds, standing = things.scores, self.viewpoint.mean(things.relative)
        if len(rivals := np.flatnonzero(standing > _RIVAL * standing.max())) > 1 and not is_room(
            self.map, name_of(node)
        ):
            self.rivals[node] = [things.indices[column] for column in rivals]
        chosen = any(is_choice(condition, self.viewpoint) for condition in conditions_of(node))
        if len(things.indices) > 1 and not chosen and (poses := self.viewpoint.placed) and not poses.imagined:
            odds = odds * (np.exp(-things.boxes.gaps_from(poses.positions) / self.config.nearness) + 1e-9)
        return things.with_scores(odds / odds.sum(axis=1, keepdims=True))

    def pick_each(self, node: Node) -> NDArray[np.intp]:
        """Return the index of the object that is meant in each sample."""
        things = self.pick(node)
        return np.array(things.indices)[draw(things.scores, zlib.crc32(format_node(node).encode(errors="replace")))]

    def pick_likeliest(self, node: Node) -> int:
        things = self.pick(node)
        return things.indices[int(self.viewpoint.mean(things.scores).argmax())]

    def weigh_existence(self, things: Selection) -> Floats:
        """Return the (objects,) probability that each is really there."""
        return np.append(self.map.chances, 1)[things.indices]

    def select_indices(self, indices: list[int]) -> Selection:
        return Selection(indices, self.map.boxes[indices], np.ones((1, len(indices))))

    def _find_named(self, name: str, counting: bool, widen: bool) -> Selection:
        """Return the objects that a name may mean. A desk stands for a table if there is none, or to `widen`."""
        if not name:
            return self.select_indices(self.map.things)
        levels = match_name(self.map, name)
        best, fits = levels.max(initial=0), self.map.fits(name) * (levels > Match.NONE)
        odds = np.array(self.config.loose_matches if self.loose else self.config.matches)[levels]
        standing_in = levels >= (Match.ALIKE if widen or self.loose else max(min(best, Match.NARROWER), Match.ALIKE))
        # The matcher has compared the name with what it checked, so those go by their fit and never stand in.
        checked = np.array([bool(found.look) for found in self.map.objects]) & (levels < Match.NARROWER)
        by_fit = (fits > 0) & (levels < Match.NARROWER)
        if by_fit.any() or self.loose or not self.lenient:
            standing_in &= (levels >= Match.NARROWER) if by_fit.any() else ~checked
        if not len(indices := np.flatnonzero(standing_in | by_fit)):
            gone = self.map.history.gone if self.map.history else ()
            has_gone = any(found.id == name.lower() or canonical(found.name) == canonical(name) for found in gone)
            raise Unmeasurable("not_found", "gone" if has_gone else "unseen", name=name)
        if best < Match.NARROWER and not by_fit.any():
            # Any chair may be "the office chair", but a count of office chairs needs a map that tells them apart.
            # And if a scan's desk was not found, none of its three tables can be taken for it.
            self.doubt(_UNCHECKED if counting else self.config.matches[best] / len(indices) ** self.map.scanned)
        fits = fits**2 if best >= Match.NARROWER else fits  # A second name is seldom meant, beside a first.
        scores = np.where(by_fit, fits, 1 if counting else odds)[indices]
        self._fits[name] = dict(zip(indices.tolist(), np.where(by_fit, fits, 1)[indices], strict=True))
        return self.select_indices(indices.tolist()).with_scores(scores[None] / (1 if counting else scores.max()))

    def _guess_missing(self, name: str, conditions: list[Call]) -> Selection:
        """Return what stands in for a thing that the map lacks: what it is said to be on, or its usual neighbours."""
        self.doubt(0)
        if supports := [own.things[0] for own in conditions if own.op in ("on", "inside") and name_of(own.things[0])]:
            with contextlib.suppress(Unmeasurable):
                return self.select(supports[0], counting=True)
        things = self.select_indices(self.map.things)
        priors = Priors([canonical(name), *(self.map.names[index] for index in things.indices)])
        if not (priors.known[0] and things.indices):
            raise Unmeasurable("not_found", "unseen", name=name)
        odds = np.exp(_NEIGHBOURLY * priors.neighbours[0, 1:])
        return self.narrow(things.with_scores(odds[None] / odds.max()), conditions)

    def _unite(self, node: Call, counting: bool) -> Selection:
        """Return the union. A count needs all of its parts, but any one of them can be the thing that is meant."""
        parts = []
        for member in node.things:
            with contextlib.suppress(*[] if counting and not self.lenient else [Unmeasurable]):
                parts.append(self.select(member, counting))
        parts = parts or [self.select(node.things[0], counting)]
        things = self.select_indices(sorted({index for part in parts for index in part.indices}))
        scores = np.zeros((max(len(part.scores) for part in parts), len(things.indices)))
        for part in parts:
            columns = np.searchsorted(things.indices, part.indices)
            scores[:, columns] = np.maximum(scores[:, columns], part.scores)
        return things.with_scores(scores)

    def _skip(self, condition: Call, error: Unmeasurable, things: Selection, counting: bool) -> None:
        """Pass over a condition that cannot be checked, or raise its error. "The leather sofa" is the only sofa."""
        needless = not counting and len(things.indices) == 1 and error.reason in ("not_spatial", "no_position")
        if not (needless or self.lenient):
            raise error
        self.skipped.append(condition)
        self.doubt(1 if needless else _UNCHECKED)
