"""Questions that are answered with one of a few words."""

import numpy as np

from spatioroute.fitted import softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.names import ROOMS, canonical
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding import colors
from spatioroute.reasoning.grounding.conditions import OBLONG_SHAPES
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.grounding.rooms import has_several_rooms, score_same_room
from spatioroute.reasoning.grounding.scales import score_oblong
from spatioroute.reasoning.measuring.quantities import measure_quantity, require_whole
from spatioroute.reasoning.measuring.rooms import pick_room
from spatioroute.reasoning.queries import Call, call
from spatioroute.reasoning.results import Label, Quantity
from spatioroute.reasoning.samples import COUNT

_BED_WIDTHS = {"twin": 1.35, "double": 1.5, "queen": 1.95, "king": np.inf}  # The widest of each, with its bedding.


def _vote(
    grounder: Grounder, question: Call, words: list[str], votes: Floats, objects: tuple[int, ...], *parts: Quantity
) -> Label:
    """Return the word with the most of some (samples or 1, words) votes."""
    totals = grounder.viewpoint.mean(votes)
    best = int(totals.argmax())
    return Label(
        question=question,
        word=words[best],
        agreement=float(totals[best]),
        support=votes[:, best],
        objects=objects,
        parts=parts,
    )


def _list_offered(question: Call) -> list[str]:
    offered = [text for text in question.args[question.op != "room_type" :] if isinstance(text, str)]
    return offered if len(offered) > 1 else []


def measure_parity(grounder: Grounder, question: Call) -> Label:
    count = measure_quantity(grounder, question.args[0])
    if count.dimension != "count":
        raise Unmeasurable("not_understood", "mixed_units")
    odd = count.samples % 2
    return _vote(grounder, question, ["even", "odd"], np.column_stack([1 - odd, odd]), count.objects, count)


def measure_color(grounder: Grounder, question: Call) -> Label:
    things, words = grounder.pick(question.args[0]), _list_offered(question) or list(colors.NAMES)
    votes = things.scores @ colors.name_colors(grounder.map, things.indices)[:, [*map(colors.find_color, words)]]
    votes = votes / grounder.viewpoint.mean(votes).sum()
    return _vote(grounder, question, words, votes, (grounder.pick_likeliest(question.args[0]),))


def measure_shape(grounder: Grounder, question: Call) -> Label:
    """A box cannot tell round from square, so those share the probability that it is not oblong."""
    things, words = grounder.pick(question.args[0]), _list_offered(question) or ["rectangular", "round", "square"]
    oblong, long = things.scores @ score_oblong(things.boxes, grounder.config), np.isin(words, OBLONG_SHAPES)
    votes = np.where(long, oblong[:, None] / max(long.sum(), 1), (1 - oblong[:, None]) / max((~long).sum(), 1))
    return _vote(grounder, question, words, votes, (grounder.pick_likeliest(question.args[0]),))


def measure_bed_size(grounder: Grounder, question: Call) -> Label:
    width = measure_quantity(grounder, call("depth", question.args[0]))
    if not any(grounder.map.names[index].endswith(("bed", "mattress")) for index in width.objects):
        raise Unmeasurable("not_understood", "no_object")
    if width.value < _BED_WIDTHS["queen"]:
        require_whole(width)
    votes = np.eye(len(_BED_WIDTHS))[np.searchsorted(list(_BED_WIDTHS.values()), width.samples)]
    return _vote(grounder, question, list(_BED_WIDTHS), votes, width.objects, width)


def measure_room_type(grounder: Grounder, question: Call) -> Label:
    object_map, placed = grounder.map, grounder.viewpoint.placed and not grounder.viewpoint.imagined
    if not _list_offered(question) and ((placed and has_several_rooms(object_map)) or object_map.room_names):
        index, agreement = pick_room(grounder, call("room"))
        if (room := object_map.rooms[index]).named:
            return Label(question=question, word=room.name, agreement=agreement)
    words = [word for word in _list_offered(question) if canonical(word) in ROOMS] or list(ROOMS)
    columns = [list(ROOMS).index(canonical(word)) for word in words]
    return _vote(grounder, question, words, score_room_types(grounder)[:, columns], ())


def score_room_types(grounder: Grounder) -> Floats:
    """Return the (samples, ROOMS) probability of each kind, by the fittings around the asker or on the whole map."""
    object_map, viewpoint = grounder.map, grounder.viewpoint
    placed, scores = viewpoint.placed and not viewpoint.imagined, np.zeros((COUNT, len(ROOMS) + 1))
    scores[:, -1] = 0.35  # It is none of the kinds that are known.
    for column, signs in enumerate(ROOMS.values()):
        for indices in filter(None, map(object_map.named, signs)):
            if placed:  # What stands in the next room tells nothing of this one, however near it is.
                shared = score_same_room(grounder, call("me"), grounder.select_indices(indices))
                scores[:, column] += (np.exp(-viewpoint.measure_gaps(object_map.boxes[indices]) / 1.5) * shared).max(
                    axis=1
                )
            else:
                scores[:, column] += 0.4
    return softmax(6 * scores)[:, :-1]
