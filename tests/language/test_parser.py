import json
import math
import random
import runpy
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.language.coverage import find_unused
from spatioroute.language.reading import parse
from spatioroute.language.words import read_number, split_words
from spatioroute.reasoning.queries import format_query, parse_query
from tests.helpers import ROOM, ROOT, ask, box

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
WORDS = st.sampled_from(
    [
        "which",
        "way",
        "how",
        "many",
        "far",
        "is",
        "are",
        "the",
        "a",
        "my",
        "on",
        "left",
        "right",
        "behind",
        "me",
        "chair",
        "table",
        "tv",
        "door",
        "next",
        "to",
        "between",
        "and",
        "or",
        "it",
        "of",
        "what",
        "where",
        "can",
        "i",
        "see",
        "reach",
        "if",
        "turn",
        "around",
        "second",
        "nearest",
        "biggest",
        "red",
        "3",
        "0",
        "-2",
        "m",
        "o'clock",
        "not",
        "than",
        "closer",
        "am",
        "facing",
        ",",
        "?",
        ".",
    ]
)


@pytest.mark.parametrize(
    ("kind", "text", "query"),
    [
        (
            "question",
            "How far is the mug on the table to my left?",
            'distance(me, objects("mug", on(objects("table", bearing(left)))))',
        ),
        ("question", "Is the frige taller than one and a half metres?", 'more(height("fridge"), 1.5 m)'),
        ("question", "Where can I wash my hands?", 'where("sink")'),
        ("question", "Where did we buy the sofa?", "other"),
        ("description", "Facing the bed, it is the lamp on the right.", 'face("bed"); objects("lamp", bearing(right))'),
        ("description", "flux capacitor", '"flux capacitor"'),
        ("situation", "I am at the table, facing the TV.", 'at("table"); face("tv")'),
    ],
)
def test_what_the_parser_writes(kind, text, query):
    assert format_query(parse(kind, text).query) == query


@pytest.mark.parametrize(
    ("question", "query", "unused"),
    [
        ("How many chairs are not at the table?", 'count(objects("chairs", near("table")))', ["not"]),
        ("How many plants are within 2 m of the fridge?", 'count(objects("plants", near("fridge")))', ["2"]),
        ("How much farther is the fridge than the sofa?", 'distance("fridge", "sofa")', ["farther", "than"]),
        ("How far is my aunt from the TV?", 'distance(me, "tv")', ["aunt"]),
        ("How far is the sofa from the 📺?", 'distance(me, "sofa")', ["📺"]),
        ("Where is the TV's remote?", 'where("tv")', ["remote"]),
        ("Is the door on my left?", 'is("door", bearing(right))', ["left"]),
        ("Can I see the telly without turning?", 'is("telly", visible)', []),
    ],
)
def test_a_query_that_leaves_out_a_word_is_caught_whatever_the_parser_says(question, query, unused):
    assert find_unused(split_words(question), parse_query(query)) == unused


def test_numbers_are_read_in_digits_and_in_words():
    words = split_words("twenty-five, 1,200.5, -2, the 3rd, half a, two and a half")
    assert [value for value in map(read_number, words) if value is not None] == [25, 1200.5, -2, 3, 0.5, 2.5]


def test_the_wordings_that_were_frozen_before_any_tuning():
    benchmark = runpy.run_path(str(ROOT / "benchmarks/wordings.py"))
    shares = benchmark["summarise"](benchmark["judge"](benchmark["GATE"]))
    # These are the figures in docs/geometry.md, less a few questions, since 8-bit sums differ from CPU to CPU.
    assert shares["one step"] >= 83 and shares["two steps"] >= 78 and shares["wrong"] <= 4, shares
    if shares["one step"] < 90 or shares["wrong"] > 3:
        pytest.xfail(f"The goal is 90% of one-step questions right, and at most 3% of all wrong: {shares}")


@seeded
@given(st.sampled_from(["question", "description", "situation"]), st.text(max_size=700))
def test_no_text_makes_the_parser_raise(kind, text):
    reading = parse(kind, text)
    assert reading.query is None or parse_query(format_query(reading.query)) == reading.query


@seeded
@given(st.lists(WORDS, min_size=1, max_size=12), st.lists(WORDS, max_size=12), st.booleans())
def test_any_jumble_of_words_gets_an_answer_or_a_reason(question, situation, posed):
    said = ask(
        " ".join(question), " ".join(situation), (0, 0, 0) if posed else None, history=[("Where is the door?", "left")]
    )
    assert said.sentence and (said.source == "geometry") == (said.reason is None)


def test_a_measured_answer_imports_no_torch(tmp_path):
    (tmp_path / "map.json").write_text(json.dumps(ROOM))
    code = (
        "import sys, spatioroute; agent = spatioroute.SpatialAgent(objects=sys.argv[1]);"
        "print(agent.invoke({'scene': 'room', 'question': 'How many chairs are there?'}).answer, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "map.json"], text=True) == "three False\n"


def test_the_training_data_is_valid(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "training/parser")
    check = runpy.run_path(str(ROOT / "training/parser/check.py"))
    sections, draws = check["read_examples"](), random.Random(0)
    pairs = [check["expand"](line, sections, draws) for kind in check["KINDS"] for line in sections[kind]]
    assert len(pairs) > 4000 and not list(filter(None, map(check["find_fault"], pairs)))


def test_the_parser_adds_under_25_megabytes():
    assert sum(path.stat().st_size for path in (ROOT / "src/spatioroute/language/parser").glob("*.*")) < 25e6


# The asker is at the door to the south, and faces the TV to the north.
HALL = [
    box("tv", 0, 3, low=1, high=1.6),
    box("door", 0, -3, high=2),
    box("sofa", -3, 0, 1.6),
    box("refrigerator", 3, 2, high=1.8),
    box("wardrobe", 3, -2, high=1.7),
    box("table", 0, 0, 1),
    box("chair", 0.9, 0),
    box("chair", -3, -2.6),
    *(box("plant", x, y, 0.3) for x, y in ((2, 2.5), (-2, -2.4), (-3, -1.4))),
    box("ceiling", 0, 0, 7, 2.5, 2.6),
    box("floor", 0, 0, 7, -0.02, 0),
]
AT_DOOR = "I am at the door, facing the TV."


@pytest.mark.parametrize(
    ("question", "situation", "expected"),
    [
        ("How far is the TV?", f"{AT_DOOR} I am tired.", "5.7 m"),
        ("How far is the TV?", f"{AT_DOOR} I use a wheelchair.", "5.7 m"),
        ("Which way should I go to get away from the sofa?", AT_DOOR, "unknown"),
        ("Where is the TV's remote?", AT_DOOR, "unknown"),
        ("How far is my friend from the TV?", AT_DOOR, "unknown"),
        ("How far is the sofa from the 📺?", AT_DOOR, "unknown"),
        ("How much farther is the fridge than the sofa?", AT_DOOR, "2.3 m"),
        ("Which is less tall, the table or the fridge?", AT_DOOR, "table"),
        ("Which way is the chair that is not at the table?", AT_DOOR, "left"),
        ("How many plants are within 2 m of the fridge?", AT_DOOR, "one"),
        ("What is above the chair far from the door?", AT_DOOR, "unknown"),
        ("Are there more plants on my left than on my right?", AT_DOOR, "yes"),
        ("What is the tallest piece of furniture?", AT_DOOR, "wardrobe"),
        ("How high is the ceiling?", AT_DOOR, "2.5 m"),
        ("Which way is the TV?", f"{AT_DOOR} I turn 10 degrees to the left.", "forward"),
        ("Can I move forward -2 m?", AT_DOOR, "unknown"),
        ("Is the table as long as the sofa?", "", "no"),
    ],
)
def test_no_word_is_dropped(question, situation, expected):
    assert ask(question, situation, objects=HALL).answer == expected


def test_a_follow_up_may_choose_among_the_things_before():
    asked = ask("How far is the nearest of them?", AT_DOOR, objects=HALL, history=[("How many plants are there?", "3")])
    assert asked.query == 'distance(me, objects("plants", nearest(me)))'


def test_a_situation_may_name_an_object_by_its_id():
    sat = ask("How far is the door?", "I am sitting on chair 2.", objects=HALL)
    assert math.dist(sat.pose[:2], (-3, -2.6)) < 0.25 and float(sat.answer.split()[0]) == pytest.approx(2.7, abs=0.25)


def test_a_jumbled_line_in_a_pipe_loses_no_other_answer(cli, room):
    run = cli(
        "ask",
        "--scene",
        "room",
        "--objects",
        room,
        stdin="is there our our even number of chairs\nHow many chairs are there?\n",
    )
    assert run.code == 0 and run.out.splitlines()[0] in ("no", "odd", "unknown") and run.out.splitlines()[1] == "three"
