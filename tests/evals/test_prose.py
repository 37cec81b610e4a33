import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.evals.scoring.prose import read_answer

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
WORDS = "how many what which is or the a , . ? ; - left 2 two not color there are between and closer odd even where yes answer:"
SENTENCES = st.lists(st.sampled_from(WORDS.split()), max_size=14).map(" ".join) | st.text(max_size=40)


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
        ("Is the door open?", "The door is closed.", "no"),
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
    assert read_answer(question, text) == answer


@seeded
@given(SENTENCES, SENTENCES)
def test_extraction_gives_one_tidy_line_for_any_text(question, text):
    answer = read_answer(question, text)
    assert answer == answer.strip() and "\n" not in answer


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("B", "B"),
        ("b.", "B"),
        ("The answer is (C).", "C"),
        ("front-left", "A"),
        ("A table.", "C"),
        ("no idea", "unknown"),
        ("I do not know.", "unknown"),
        ("<answer>B</answer>", "B"),
        ("It is not A, it is C.", "C"),
        ("Not the table.", "not the table"),
        ("It is to the front left.", "A"),
        ("B or C", "b or c"),
    ],
)
def test_multiple_choice(text, letter):
    assert read_answer("Which?", text, ["front-left", "left", "table"]) == letter


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("Is the TV on?", "The television is off.", "no"),
        ("Is the TV on?", "The TV on the wall is not off.", "yes"),
        ("Is the TV off?", "It's switched on.", "no"),
        ("Is the TV on?", "The TV is on the wall.", "tv is on the wall"),
        ("Is the door open?", "The door is open, not closed.", "yes"),
        ("Is the door open?", "The door is open and there is no one there.", "yes"),
        ("Is the window open?", "The door is open, but the window is shut.", "no"),
        ("Is the door open on my left?", "The door on your left is closed.", "no"),
        ("Is the door locked?", "unlocked", "no"),
        ("Is the door locked?", "The door is unlocked.", "no"),
        ("Is the bed unmade?", "The bed is made.", "no"),
        ("Is the lamp on my left?", "The lamp is on your right.", "no"),
        ("Is the sofa red?", "The sofa is not blue.", "sofa is not blue"),
        ("Is the bed bigger than the chair?", "The chair is bigger than the bed.", "no"),
        ("Is the bed bigger than the chair?", "The chair is smaller.", "yes"),
        ("Am I closer to the bed than the desk?", "You are closer to the desk.", "no"),
        ("Can I reach the lamp?", "The lamp is out of reach.", "no"),
        ("Can I reach the lamp?", "The lamp is not far.", "lamp is not far"),
        ("Can I see the TV from where I stand?", "You can clearly see the TV.", "yes"),
        ("Are there two chairs?", "There are three chairs.", "no"),
        ("Is there a lamp?", "I don't see a lamp.", "no"),
        ("Is there a lamp on the desk?", "There is a black lamp on the desk.", "yes"),
        ("Is the door open?", "I don't think the door is open.", "no"),
        ("Which is closer, the sofa or the bed?", "Not the sofa.", "bed"),
        ("Which is closer, the sofa or the bed?", "The sofa is farther away than the bed.", "bed"),
        ("Is the door open or closed?", "It isn't open.", "closed"),
        ("Is the TV on or off?", "The TV on the wall is off.", "off"),
        ("Which way is the door?", "Do not turn left; turn right.", "right"),
        ("What is behind me?", "The sofa is not behind you, the bed is.", "bed"),
        ("How many chairs are there?", "There are not two but three chairs.", "three"),
        ("How many tables are there?", "There are 2 chairs and 3 tables.", "three"),
        ("How many chairs are there?", "The chairs are not at the table.", "chairs are not at the table"),
    ],
)
def test_a_reply_is_never_reversed(question, text, answer):
    assert read_answer(question, text) == answer


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("How many chairs are there?", "twenty five chairs", "twenty five"),
        ("How many books are there?", "There are one hundred and ten books.", "one hundred and ten"),
        ("What color is the rug?", "The rug is black and white.", "black and white"),
        ("What is the desk made of?", "It is made of wood and metal.", "wood and metal"),
        ("Which way is the door?", "It is to your back left.", "back left"),
        ("Is it on?", "<think>No?</think><answer>yes</answer>", "yes"),
        ("Is it on?", r"It is not dark, so $\boxed{\text{yes}}$", "yes"),
        ("How many?", '{"answer": 3}', "three"),
        ("What color is it?", "I'm not sure, but it looks red.", "red"),
    ],
)
def test_the_whole_value_is_taken_out_of_its_wrapping(question, text, answer):
    assert read_answer(question, text) == answer


@pytest.mark.parametrize("question", ["Is the door open?", "How many chairs?", "What is it?", "Left or right?"])
@pytest.mark.parametrize(
    "text",
    [
        "I do not know.",
        "No idea",
        "I'm sorry, but I can't help with that.",
        "It cannot be determined from the frames.",
        "There is not enough information to tell.",
        "It's hard to say. There are two doors.",
    ],
)
def test_declining_is_unknown(question, text):
    assert read_answer(question, text) == "unknown"


def test_not_seeing_a_thing_says_nothing_of_its_state():
    assert read_answer("Is the door open?", "I cannot see the door.") == "unknown"


def test_the_other_of_two_options():
    assert (
        read_answer("Which?", "Not the sofa.", ["sofa", "bed"])
        == read_answer("Which?", "Not A.", ["sofa", "bed"])
        == "B"
    )


def test_a_question_of_any_length_is_read_from_its_ends():
    assert read_answer("Which " + "bigger between " * 70_000 + "the bed and the sofa?", "It is the sofa.") == "sofa"
