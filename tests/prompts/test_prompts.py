import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute import SpatioRouteError
from spatioroute.prompts.extract import choose, extract
from spatioroute.prompts.router import instruction_in
from spatioroute.prompts.types import TYPES, classify, classify_scanqa
from spatioroute.prompts.wording import Prompts, from_template

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
WORDS = "how many what which is or the a , . ? ; - left 2 two not color there are between and closer odd even where yes answer:"
SENTENCES = st.lists(st.sampled_from(WORDS.split()), max_size=14).map(" ".join) | st.text(max_size=40)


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
    assert list(map(classify_scanqa, questions)) == ["What color", "What shape", "What is", "Where", "Others"]


def test_there_is_one_demonstration_of_each_type():
    assert [classify(shown.question) for shown in Prompts().demonstrations] == list(TYPES)


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("How many pillows are there?", "There are 2 pillows on the couch.", "two"),
        ("How many chairs are at my 3 o'clock?", "At your 3 o'clock there are no chairs.", "zero"),
        ("Is the door open or closed?", "The door is closed, not open.", "closed"),
        ("Is the number of beds odd or even?", "There are three beds.", "odd"),
        ("Which is closer, the desk or the shelf?", "The shelf is closer than the desk.", "shelf"),
        ("Can I reach it?", "You cannot reach it from there.", "no"),
        ("Is it on?", "Yes, it is on.", "yes"),
        ("What color is the sofa by the white wall?", "The sofa by the white wall is dark red.", "dark red"),
        ("Which way is the door?", "You should turn to your left.", "left"),
        ("What is behind me?", "The object behind you is a trash can.", "trash can"),
        ("Where is the cup?", "On the left side of the table.", "on the left side of the table"),
        ("What is it?", "Let me think. It is soft.\n**Answer:** a sofa", "sofa"),
        ("Is the door open?", "The door is closed.", "door is closed"),
        ("Is the door open?", "The door is wide open.", "yes"),
        ("What color is the sofa?", "The sofa is not red but blue.", "blue"),
        ("Which is closer, trash can or door?", "trash can", "trash can"),
        ("How many chairs are behind me?", "There are no chairs behind you, but there are two in front.", "zero"),
        ("How many chairs?", "There are 2 or 3 chairs.", "there are 2 or 3 chairs"),
        ("Which way is the door?", "Go to the right side of the room.", "right"),
        ("Am I closer to the bed or the tv?", "Closer to the tv.", "tv"),
        ("Am I closer to the bed or the tv?", "The bed is closer, and the tv is far.", "bed"),
        ("How far?", "1.5 m", "1.5 m"),
        ("What is it?", "", ""),
    ],
)
def test_extraction(question, text, answer):
    assert extract(question, text) == answer


@seeded
@given(SENTENCES, SENTENCES)
def test_extraction_gives_one_tidy_line_for_any_text(question, text):
    answer = extract(question, text)
    assert answer == answer.strip() and "\n" not in answer


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("B", "B"),
        ("b.", "B"),
        ("The answer is (C).", "C"),
        ("front-left", "A"),
        ("A table.", "C"),
        ("no idea", "no idea"),
    ],
)
def test_multiple_choice(text, letter):
    assert choose(text, ["front-left", "left", "table"]) == letter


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
