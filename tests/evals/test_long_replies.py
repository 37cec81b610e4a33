"""Where a reply is read as prose: in `eval --long` and in `score`, and not in `ask`."""

import pytest

from spatioroute import Policy, SpatialAgent, evaluate
from spatioroute.evals.item import Item
from spatioroute.evals.metrics import read_predictions
from tests.helpers import FakeModel, read_lines, write_lines

OPEN, COLOR = "Is the door open?", "What color is the chair?"
MISLEADING = [
    (OPEN, "I doubt the door is open.", "no"),
    (OPEN, "I highly doubt that it is open.", "no"),
    (OPEN, "It is doubtful that the door is open.", "no"),
    (OPEN, "It would be wrong to say the door is open.", "no"),
    (OPEN, "It is a myth that the door is open.", "no"),
    (OPEN, "I wish the door was open.", "no"),
    (OPEN, "You might think the door is open.", "no"),
    (OPEN, "The door is far from open.", "no"),
    (OPEN, "The door is anything but open.", "no"),
    (OPEN, "The door used to be open.", "no"),
    (OPEN, "If the door is open, you can leave.", None),
    (OPEN, "I wonder whether the door is open.", None),
    (OPEN, "Yes. Wait, no, it is closed.", "no"),
    (OPEN, "No doubt, it is open.", "yes"),
    ("Is there a lamp?", "I doubt there is a lamp.", "no"),
    ("Is the door open or closed?", "I doubt the door is open.", "closed"),
    ("How many chairs are there?", "I doubt there are three chairs.", None),
    (COLOR, "I doubt the chair is red.", None),
    (COLOR, "Unlike the red sofa, the chair looks blue.", "blue"),
    (COLOR, "The sofa is red, and the chair is blue.", "blue"),
    (COLOR, "The chair is next to the red sofa.", None),
    (COLOR, "Great question! The chair is blue.", "blue"),
    ("What is behind me?", "Unlike the sofa, the bed is behind you.", "bed"),
]


def scored_as(tmp_path, question, text):
    file = write_lines(tmp_path / "p.jsonl", [{"question_id": 1, "text": text}])
    return read_predictions(file, [Item(1, "room", question, "", [], "Is")])["1"]["answer"]


def is_left_whole(answer, text):
    return answer.split()[-3:] == text.lower().rstrip(".").split()[-3:] and len(answer) >= len(text) - len("The .")


@pytest.mark.parametrize(("question", "text", "meant"), MISLEADING)
def test_score_gives_what_was_meant_or_leaves_the_reply(tmp_path, question, text, meant):
    answer = scored_as(tmp_path, question, text)
    assert answer == meant or is_left_whole(answer, text)


@pytest.mark.parametrize(("question", "text", "meant"), MISLEADING)
def test_ask_gives_what_was_meant_or_leaves_the_reply(question, text, meant):
    agent = SpatialAgent("blind", model=FakeModel(say=lambda _: text), long=True)
    answer = agent.invoke({"scene": "room", "question": question})
    assert answer.sentence == text and (answer.answer == meant or is_left_whole(answer.answer, text))


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        (COLOR, "Unlike the red sofa, the chair looks blue.", "blue"),
        (COLOR, "The sofa is red, and the chair is blue.", "blue"),
        (COLOR, "It is a blue chair.", "blue"),
        (COLOR, "The armchair is red, white, and blue.", "red, white, and blue"),
        ("What color is the thing on my left?", "The chair is made of black leather.", "black"),
        ("Which way is the door?", "If you want to leave, turn left as the door is there.", "left"),
        (COLOR, "The chair in the image has a blue color.", "blue"),
        (OPEN, "I think the door is open.", "yes"),
        (OPEN, "It appears that the door is closed.", "no"),
        (OPEN, "Unlike the window, the door is open.", "yes"),
    ],
)
def test_score_still_reads_what_a_reply_asserts(tmp_path, question, text, answer):
    assert scored_as(tmp_path, question, text) == answer


def test_eval_reads_prose_only_where_it_asked_for_prose(fake, tmp_path):
    fake.say = lambda _: "The door is closed."
    questions = write_lines(tmp_path / "q.jsonl", [{"scene": "room", "question": OPEN, "answer": "no"}])
    long = Policy(name="long", frames=0, long=True)
    own = long.changed(name="own", after={"extract": lambda state: {"answer": "mine"}})
    metrics = evaluate(questions, ["blind", long, own], model="fake", out=tmp_path)
    answers = [read_lines(tmp_path / name / "predictions.jsonl")[0]["answer"] for name in metrics]
    assert answers == ["door is closed", "no", "mine"] and metrics["long"]["exact_match"] == 100
