import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.cache import digest
from spatioroute.fitted import load_weights
from spatioroute.language import intent
from spatioroute.language.parsing.phrases import phrases_of
from spatioroute.language.parsing.tokens import tokens_of
from spatioroute.language.reader import read_question, read_thing
from spatioroute.language.sentences import message_of
from spatioroute.language.situation import read_situation
from spatioroute.reasoning.query import Kind, Relation, Thing, Way
from tests.helpers import ROOT, ask

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)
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


def test_the_weights_were_fitted_on_these_examples():
    examples = runpy.run_path(str(ROOT / "training" / "reader.py"))["examples"]
    assert load_weights(intent.WEIGHTS).notes["examples"] == digest(list(examples())), "Run training/reader.py."


def test_the_examples_are_read_as_their_own_kind():
    examples = runpy.run_path(str(ROOT / "training" / "reader.py"))["examples"]
    read = [
        (kind, intent.intents_of(phrases_of(message_of(tokens_of(line, intent.plain_words())).questions[0]))[0].kind)
        for kind, line in examples()
    ]
    assert sum(kind == found for kind, found in read) > 0.97 * len(read)


def test_the_fitted_models_take_under_five_megabytes():
    assert sum(path.stat().st_size for path in (ROOT / "src").rglob("*.safetensors")) < 5e6


def test_descriptions_nest():
    (query,) = read_question("How far is the mug on the table to my left?").queries
    table = Thing(("table",), Way(90), words="table")
    assert (query.kind, query.things) == (
        Kind.DISTANCE,
        (Thing(("mug",), relation=Relation("on", (table,)), words="mug"),),
    )


@pytest.mark.parametrize(
    ("text", "field", "value"),
    [
        ("the second door", "order", 1),
        ("Chair 2", "number", 2),
        ("couches", "names", ("sofa",)),
        ("flux capacitor", "names", ("flux capacitor",)),
    ],
)
def test_a_description_alone(text, field, value):
    assert getattr(read_thing(text), field) == value


@seeded
@given(
    st.sampled_from(["desk", "trash can", "washing machine"]),
    st.sampled_from([str, str.upper]),
    st.integers(1, 12),
    st.text(max_size=30),
)
def test_the_situation_reader_finds_a_clue_whatever_precedes_it(name, case, hour, noise):
    *_, clue = read_situation(case(f"{noise}. There is a {name} at my {hour} o'clock.")).clues
    assert clue.name == name and (clue.angle + 30 * hour) % 360 == 0


@seeded
@given(st.lists(WORDS, min_size=1, max_size=12), st.lists(WORDS, max_size=12), st.booleans())
def test_any_jumble_of_words_gets_an_answer_or_a_reason(question, situation, posed):
    said = ask(
        " ".join(question), " ".join(situation), (0, 0, 0) if posed else None, history=[("Where is the door?", "left")]
    )
    assert said.sentence and (said.source == "geometry") == (said.reason is None)
