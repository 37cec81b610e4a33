"""Queries are given in their text form here, so that these tests do not depend on the parser."""

import random
import runpy

import pytest

from spatioroute.mapping.object_map import ObjectMap
from spatioroute.mapping.objects import Object
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.queries import Query, names_in, parse_query, rewrite
from spatioroute.reasoning.wording.phrases import explain_cause
from tests.helpers import ROOT, box
from tests.reasoning.test_floor import slab

BEDROOM = ObjectMap(
    [
        Object(**row)
        for row in (
            slab("floor", -3, -3, 3, 3, 0.02),
            slab("bed", -0.8, 1, 0.8, 3, 0.6),
            *(box("lamp", x, 2.7, 0.3, high=high) for x, high in ((-1.3, 1.5), (1.3, 1.2))),
            slab("table", -1, -1.2, 1, -0.4, 0.75),
            *(box("chair", x, -1.5, 0.4, high=0.9) for x in (-0.7, 0, 0.7)),
            box("chair", -2.7, -2.7, 0.4, high=0.9),
            box("mug", 0, -0.8, 0.1, 0.75, 0.85),
            slab("door", 2.9, -0.4, 3, 0.5, 2),
            slab("wardrobe", -3, -0.5, -2.4, 0.5, 2.1),
            box("clock", 0, -2.98, 0.04, 1.9, 2.1),
        )
    ],
    "test",
)
MIDDLE = (0, 0.3, 90)  # The asker faces the bed.


def measure(text, asker=MIDDLE, **options):
    query = parse_query(text)
    return Evaluator(BEDROOM, asker, query.stance, **options).answer(query.questions[0])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('count(objects("chair", not(near("table"))))', "1"),
        ('all("chair", near("table"))', "no"),
        ('all("lamp", near("bed"))', "yes"),
        ('exists(objects("chair", or(near("bed"), near(corner))))', "yes"),
        ('count(objects("chair", within(1 m, "table")))', "3"),
        ('count(objects(more(height, height("door"))))', "1"),
        ("name(objects(most(height), bearing(left)))", "wardrobe"),
        ("name(objects(most(height, 2)))", "door"),
        ("name(objects(nearest(me, 2), bearing(behind)))", "mug"),
        ('name(objects(opposite("door")))', "wardrobe"),
        ('name(objects(holding("mug")))', "table"),
        ('minus(distance(me, "door"), distance(me, "bed"))', "2.2 m"),
        ('minus(height("bed"), height("table"))', "0.15 m less"),
        ('convert(plus(length("bed"), length("table")), cm)', "400 cm"),
        ('ratio(height("door"), height("table"))', "2.7 times"),
        ('more(count(objects("lamp", bearing(ahead))), count("table"))', "yes"),
        ('at_least(count("chair"), 4)', "yes"),
        ('more(count("chair"), 4)', "no"),
        ('equal(length("bed"), length("table"))', "yes"),
        ('which(least(height), "table", "wardrobe")', "table"),
        ('elevation("clock")', "1.90 m"),
        ('turn(left, 10); direction("bed")', "forward"),
        ('turn(left); direction("bed")', "right"),
        ('step(right, 2 m); distance(me, "door")', "0.9 m"),
        ('is(me, between("bed", "table"))', "yes"),
        ('is("bed", and(most(height), near("lamp")))', "no"),
        ('is("clock", not(nearest(me)))', "yes"),
        ('is("chair 4", alone)', "yes"),
        ('is("mug", near("table"))', "yes"),
        ('exists(objects("chair", several(7)))', "no"),
        ('exists(objects("chair", several(3), near("table")))', "yes"),
        ('distance(me, objects("lamp", several(2), most(height)))', "2.5 m"),
        ('fits("table", between("lamp"))', "yes"),
        ('plus(minus(height("bed"), height("door")), 10 cm)', "-1.30 m"),
        ('area("mug")', "0.01 square metres"),
        ("equal(length(room), 5.8 m)", "no"),
        ('step(behind, 2.3 m); is(me, far("chair"))', "no"),
    ],
)
def test_parts_combine(query, expected):
    measurement = measure(query)
    assert (measurement.answer, measurement.shortfall) == (expected, None)


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ('face("bed"); objects("lamp", bearing(right))', "lamp 2"),
        ('objects("lamp", side(left, "bed"))', "lamp 1"),
        ('objects("lamp", least(height))', "lamp 2"),
        ('objects("chair", near("table"), middle)', "chair 2"),
        ('objects("chair", near(corner))', "chair 4"),
        ('objects("chair", alone)', "chair 4"),
        ('back_to("door"); objects("chair", nearest(me))', "chair 3"),
    ],
)
def test_a_description_finds_its_object_first(description, expected):
    query = parse_query(description)
    assert BEDROOM.ids[Evaluator(BEDROOM, None, query.stance).find(query.questions[0]).indices[0]] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('distance(me, "chair")', "0.7 m"),
        ('distance("chair", "table")', "0.4 m"),
        ('count(objects("table", near("chair")))', "1"),
        ('count(objects("chair", bearing(left)))', "39"),
    ],
)
def test_every_object_of_a_long_row_is_used(query, expected):
    row = ObjectMap([Object(**own) for own in (*(box("chair", x, 0) for x in range(40)), box("table", 39, 1))], "test")
    assert Evaluator(row, (39, -1, 90)).answer(parse_query(query).questions[0]).answer == expected


def test_the_sentence_restates_what_was_measured():
    assert measure('count(objects("chair", not(near("table"))))').sentence == "I count one chair not near the table."


def test_where_several_objects_fit_the_sentence_says_so():
    assert "4 chairs fit that, and this is about chair" in measure('height("chair")').sentence


def test_the_sentence_says_what_was_not_checked():
    assert measure('height(objects("bed", described("broken")))').sentence.endswith("did not check that it is broken.")


def test_a_search_says_what_it_could_not_check():
    matches = Evaluator(BEDROOM).find(parse_query('objects("chair", near("piano"), alone)').questions[0])
    assert matches.indices == [8] and [condition.op for condition in matches.skipped] == ["near"]


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ('count(objects("chair", described("broken")))', "not_spatial"),
        ('count(objects("chair", near("piano")))', "not_found"),
        ("clear(ahead, -2 m)", "not_understood"),
        ('more(height("bed"), 2)', "not_understood"),
        ('minus(count("chair"), height("bed"))', "not_understood"),
        ("direction(it)", "not_understood"),
        ('height("floor")', "not_understood"),
        ('which(most(size), room, "bed")', "not_understood"),
        ("bed_size(room)", "not_understood"),
        ("clear(ahead, minus(1 m, 5 m))", "not_understood"),
        ('direction("mug", "table")', "ambiguous"),
    ],
)
def test_what_cannot_be_measured_has_a_reason(query, reason):
    with pytest.raises(Unmeasurable) as raised:
        measure(query)
    assert raised.value.reason == reason


def test_confidence_is_none_where_it_is_not_calibrated():
    assert measure('height("bed")').confidence is None and 0.5 < measure('direction("door")').confidence < 1


def test_the_config_is_the_callers():
    assert measure('count(objects("chair", near("table")))', config=SolverConfig(near=3)).answer == "4"


def test_every_form_of_query_in_the_examples_gets_an_answer_or_a_reason():
    pairs, draws = runpy.run_path(str(ROOT / "training/parser/pairs.py")), random.Random(0)
    sections, names, answered = pairs["read_examples"](), [*BEDROOM.names, "wall", "piano", "kitchen"], 0
    for line in sections["question"][::2]:
        query = parse_query(pairs["expand"](line, sections, draws).query)
        renamed = {name: draws.choice(names) for name in names_in(*query.statements)}
        query = Query(tuple(rewrite(statement, renamed.get) for statement in query.statements))
        try:
            evaluator = Evaluator(BEDROOM, draws.choice([MIDDLE, MIDDLE, None]), query.stance)
            answered += bool(evaluator.answer(query.questions[0], lenient=draws.random() < 0.3).sentence)
        except Unmeasurable as error:
            assert explain_cause(error).endswith(".")
    assert answered > 800
