"""What a scan's map may say of the things that it lacks, and of those that it doubts."""

import numpy as np
import pytest

from spatioroute.geometry.boxes import Box
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.names import VOCABULARY
from spatioroute.mapping.object_map import ObjectMap, Survey
from spatioroute.mapping.objects import Object
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.queries import parse_query


def thing(name, x, y, size, rise=0, confidence=0.97, **more):
    box = Box((x, y, rise + size[2] / 2), size)
    return Object(name=name, box=box, seen_size=size, confidence=confidence, frames=(0,), look=b"xx", **more)


TABLE, STOVE = thing("table", 2, 2, (1.4, 0.8, 0.75)), thing("stove", 4, 1, (0.6, 0.6, 0.9))


def scanned(*objects, walled=True, placed=1):
    cells = np.pad(np.full((100, 80), Cell.FREE, np.uint8), 2, constant_values=Cell.WALL if walled else Cell.UNSEEN)
    plan = FloorPlan(np.full(2, -0.4), 0.05, np.pad(cells, 6))
    return ObjectMap(objects, "test", lambda: plan, survey=Survey.of(objects, VOCABULARY, placed))


def measure(object_map, query):
    """Return the measured answer, or else why there is none."""
    try:
        measurement = Evaluator(object_map).answer(parse_query(query).questions[0])
    except Unmeasurable as error:
        return error.cause
    return measurement.shortfall.cause if measurement.shortfall else measurement.answer


def test_no_is_said_only_of_what_is_seldom_missed_in_a_room_that_was_seen_well():
    assert measure(scanned(TABLE, STOVE), 'exists("bed")') == "no"
    assert measure(scanned(TABLE, STOVE), 'count("beds")') == "0"
    assert measure(scanned(TABLE, STOVE), 'exists("cup")') == "unseen"
    assert measure(scanned(TABLE, STOVE), 'exists("harpsichord")') == "unseen"
    assert measure(scanned(TABLE, STOVE, walled=False), 'exists("bed")') == "unseen"
    assert measure(scanned(TABLE, STOVE, placed=0.5), 'exists("bed")') == "unseen"
    assert measure(scanned(TABLE, STOVE), 'exists("oven")') == "unseen"  # The stove may be one.


@pytest.mark.parametrize("asked", ["", '"cup", '])
def test_nothing_is_on_a_table_only_if_it_was_seen_to_be_bare(asked):
    cup, query = thing("cup", 4, 1, (0.1, 0.1, 0.1), 0.9), f'exists(objects({asked}on("table")))'
    assert measure(scanned(TABLE, STOVE, cup), query) == "none_seen"
    assert measure(scanned(TABLE.model_copy(update={"bare": True}), STOVE, cup), query) == "no"


def test_a_doubtful_object_makes_a_count_a_range():
    sure, doubtful = (thing("toilet", x, 3, (0.7, 0.4, 0.75), confidence=own) for x, own in ((1, 0.98), (4, 0.55)))
    assert measure(scanned(TABLE, sure), 'count("toilets")') == "1"
    counted = Evaluator(scanned(TABLE, sure, doubtful)).answer(parse_query('count("toilets")').questions[0])
    assert counted.shortfall.reason == "ambiguous" and counted.result.bounds == (1, 2)


def test_an_object_is_found_by_its_other_names_and_a_checked_one_never_stands_in():
    oven = thing("microwave", 2, 2, (0.5, 0.35, 0.3), 0.75, other_names=(("toaster oven", 0.6),))
    object_map = scanned(TABLE, oven, thing("shower", 4, 3, (0.9, 0.9, 2)))
    where = Evaluator(object_map).answer(parse_query('where("toaster oven")').questions[0])
    assert where.sentence == "The toaster oven is on the table." and not where.shortfall
    assert Evaluator(object_map).find("toaster oven").indices == [1]
    with pytest.raises(Unmeasurable):
        Evaluator(object_map).find("bathtub")
