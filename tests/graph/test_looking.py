import pytest

from spatioroute import SpatialAgent
from tests.helpers import FakeModel, see_color


def look(question, **options):
    model = FakeModel(say=options.pop("say", see_color))
    answer = SpatialAgent(model=model, **options).invoke({"scene": "demo", "question": question})
    return answer, [frame.image.size for batch in model.batches for request in batch for frame in request.frames]


def test_a_thing_that_is_large_in_the_even_frames_needs_no_close_up(scripted):
    assert look("What color is the sofa?")[1] == [(640, 480)] * 8


def test_the_vlm_is_shown_a_close_up_of_a_small_thing(scripted):
    answer, sizes = look("What color is the TV?")
    assert answer.source == "vlm" and len(answer.frames) == len(sizes) == 1 and sizes[0] != (640, 480)


def test_a_question_about_no_one_thing_gets_the_even_frames(scripted):
    assert len(look("What color are the walls?")[1]) == 8


@pytest.mark.parametrize(
    ("question", "sentence"),
    [
        ("What color is the harp?", "I have not seen a harp."),
        ("Is the tumble dryer open?", "I have not seen a tumble dryer."),
    ],
)
def test_a_thing_that_is_nowhere_to_be_seen_gets_no_invented_look(scripted, question, sentence):
    answer, sizes = look(question)
    assert (answer.answer, answer.sentence, answer.reason, sizes) == ("unknown", sentence, "not_found", [])
    guessed, _ = look(question, guess=True, say=lambda _: "gray")
    assert guessed.sentence == f"{sentence} My guess: gray" and "not a measurement" in guessed.notes[-1]


def test_a_count_that_is_in_doubt_is_the_maps_and_never_the_vlms(scripted):
    answer, sizes = look("How many plants are there?", say=lambda _: "nine")
    assert (answer.source, answer.reason, answer.answer, sizes) == ("geometry", "ambiguous", "2 or 3", [])
    assert look("How many plants are there?", guess=True, say=lambda _: "nine")[0].answer == "three"


@pytest.mark.weights
def test_the_real_models_see_the_sofa_and_no_piano():
    assert look("What color is the sofa?")[0].source == "vlm"
    assert look("What color is the piano?")[0].sentence == "I have not seen a piano."
