import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.prompts.extract import UNKNOWN, choose, short_answer


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("What is it?", " A Sofa.", "sofa"),
        ("What is it?", "Let me think. It is soft.\n**Answer:** a sofa", "sofa"),
        ("Is it on?", "<think>No?</think><answer>yes</answer>", "yes"),
        ("Is it on?", "No, it is off.", "no"),
        ("How many?", '{"answer": 3}', "three"),
        ("How many chairs are there?", "2 chairs.", "two"),
        ("How many chairs are there?", "No chairs", "zero"),
        ("Which way is the door?", "To your left.", "left"),
        ("What color is the sofa?", "Red. The sofa is red.", "red"),
        ("What color is the sofa?", "It is red.", "red"),
        ("What color is the sofa?", "It's not red.", "not red"),
        ("How far?", "1.5 m", "1.5 m"),
        ("Is the window on my left open or shut?", "The window on my left is shut.", "shut"),
        ("Is the window open or shut?", "The window is not shut.", "window is not shut"),
        ("Is the window open or shut?", "The door is shut.", "door is shut"),
        ("Is the door open?", "I cannot see the door.", UNKNOWN),
        ("What is it?", "I'm sorry, but I can't tell.", UNKNOWN),
        ("What is it?", "", ""),
    ],
)
def test_a_short_reply_is_unwrapped(question, text, answer):
    assert short_answer(question, text) == answer


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Is the door open?", "It looks open. But it isn't"),
        ("Is the door open?", "Yes and no"),
        ("Is the door open?", "Yes, no"),
        ("What color is it?", "Red. No, not red"),
        ("What color is it?", "Sure! It is red"),
        ("How many chairs are there?", "2 tables"),
        ("How many chairs are there?", "2 or 3"),
        ("What should I do?", "Turn left"),
    ],
)
def test_anything_else_is_left_whole(question, text):
    assert short_answer(question, text) == text.lower()


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("b.", "B"),
        ("The answer is (C).", "C"),
        ("Option B", "B"),
        ("B. back", "B"),
        ("B\nIt is behind you.", "B"),
        ("B. sofa", "b. sofa"),
        ("Front left", "A"),
        ("backward", "B"),
        ("A couch.", "C"),
        ("three", "D"),
        ("no idea", UNKNOWN),
        ("E", "e"),
        ("left", "left"),
        ("B or C", "b or c"),
        ("Not the sofa.", "not the sofa"),
        ("A. No, it is B.", "a. no, it is b"),
    ],
)
def test_multiple_choice(text, letter):
    assert choose(text, ["front-left", "back", "sofa", "3"]) == letter


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(max_size=40), st.text(max_size=40))
def test_any_reply_gives_one_tidy_line(question, text):
    answer = short_answer(question, text)
    assert answer == answer.strip() and "\n" not in answer
