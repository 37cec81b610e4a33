import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute import SpatioRouteError
from spatioroute.evals.benchmarks.scanqa import type_of
from spatioroute.prompts.router import instruction_in
from spatioroute.prompts.types import TYPES, classify
from spatioroute.prompts.wording import Prompts, from_template

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("What's there?", "What"),
        ("Candles are where?", "Others"),
        (" how do I go?", "How"),
        ("Isn't it?", "Others"),
        ("", "Others"),
    ],
)
def test_the_first_word_gives_the_type(question, kind):
    assert classify(question) == kind


@seeded
@given(st.sampled_from(TYPES[:-1]), st.sampled_from([str.lower, str.upper]), st.text())
def test_only_the_whole_first_word_counts(kind, case, rest):
    assert classify(f" {case(kind)} {rest}") == kind
    assert classify(f"{kind}x{rest}") == "Others"


def test_scanqa_types_take_the_first_match():
    questions = ["What is the color of it?", "What kind is it?", "What is it?", "Where is it?", "On what?"]
    assert list(map(type_of, questions)) == ["What color", "What shape", "What is", "Where", "Others"]


def test_there_is_one_demonstration_of_each_type():
    assert [classify(shown.question) for shown in Prompts().demonstrations] == list(TYPES)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Yes.",
        "The sofa is red.",
        "Look at the sofa and",
        "Look look look look look look.",
        "What is on the left of it?",
    ],
)
def test_unusable_router_output(reply):
    assert instruction_in(reply) is None


def test_braces_in_users_text_are_not_filled():
    prompt = from_template(Prompts(), "Do {question} at {situation}", "{situation} {0}", "{question}")
    assert prompt == "Do {situation} {0} at {question}"


def test_a_prompts_file_as_windows_saves_it(tmp_path):
    (tmp_path / "p.toml").write_bytes('\ufeffShort = "Brève."\r\n'.encode())
    assert Prompts.load(tmp_path / "p.toml").short == "Brève."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('shrot = "x"', "shrot"),
        ('question = "Q"', "must contain"),
        ('fixed = "{qestion}"', "no placeholder"),
        ("short = ", "TOML"),
    ],
)
def test_a_bad_prompts_file(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(SpatioRouteError, match=message):
        Prompts.load(tmp_path / "p.toml")
