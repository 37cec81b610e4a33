import pytest

from spatioroute import Policy, Scene, SpatialAgent, SpatioRouteError
from spatioroute.graph.policy import NAMES
from spatioroute.models.request import Completion
from spatioroute.prompts.wording import ROUTES, Prompts
from tests.helpers import FakeModel, solid

PROMPTS = Prompts()
ASKED = {"scene": Scene([solid("red")] * 3), "question": "Can I {see} it?", "situation": "I am by the {door}."}
ORDER = "Check whether it is in view."


def ask(policy, router=ORDER, asked=ASKED, **options):
    model = FakeModel()
    return SpatialAgent(policy, model=model, router=FakeModel(say=lambda _: router), **options).invoke(asked), model


@pytest.mark.parametrize("name", [name for name in NAMES if not Policy.named(name).planning])
def test_every_policy_asks_the_question_and_closes_in_the_same_words(name):
    answer, _ = ask(name, guess=True)
    assert ASKED["question"] in answer.prompt and answer.prompt.endswith(PROMPTS.short)
    assert (ASKED["situation"] in answer.prompt) == (name not in ("baseline", "cot"))
    assert (answer.answer, answer.frames) == (("nothing", []) if name == "blind" else ("red", [0, 1, 2]))
    assert answer.policy == name
    assert ask(name, long=True, guess=True)[0].prompt.endswith(PROMPTS.long)


def test_each_policy_is_a_different_graph():
    drawings = {SpatialAgent(name).graph.get_graph().draw_mermaid() for name in NAMES}
    assert len(drawings) == len(NAMES)


@pytest.mark.parametrize("kind", ROUTES)
def test_the_rule_router_picks_the_types_template(kind):
    answer, _ = ask("route-r", asked=ASKED | {"question": f"{kind} it?"})
    assert answer.question_type == kind and answer.prompt.startswith(getattr(PROMPTS, ROUTES[kind]))


def test_the_router_sees_no_frames_and_its_instruction_is_used():
    router, model = FakeModel(say=lambda _: ORDER), FakeModel()
    answer = SpatialAgent("route-l", model=model, router=router).invoke(ASKED)
    assert ORDER in answer.prompt and not answer.notes
    assert not router.batches[0][0].frames and len(router.batches[0][0].turns) == 14


def test_unusable_router_output_falls_back_and_says_so():
    answer, _ = ask("route-l", router="Yes.")
    assert answer.prompt == ask("route-r")[0].prompt and "unusable" in answer.notes[0]


def test_reflection_sees_the_frames_the_question_and_the_first_pass():
    answer, model = ask("route-r", reflect=True)
    first, second = (batch[0] for batch in model.batches)
    assert PROMPTS.think in model.prompts[0] and "first attempt was: red" in model.prompts[1]
    assert first.frames == second.frames and answer.reasoning == "red"


def test_spatial_prompting_puts_each_pose_before_its_frame():
    asked = {"scene": "demo", "question": "Where?"}
    _, model = ask(
        "spatial-prompting",
        asked=asked,
        select="uniform",
        frames=2,
        long=True,
        role="Be kind.",
        hints={"What": ("a", "b")},
    )
    opening, pose, first, _, second, annotation, question = model.batches[0][0].turns[0].parts
    assert opening == f"Be kind.\n{PROMPTS.preamble}\n" and first.image.height == second.image.height == 336
    assert "x=-0.27 m, y=-1.92 m, z=1.55 m" in pose and "roll=0.0°, pitch=17.2°, yaw=104.2°" in pose
    assert annotation.startswith(PROMPTS.annotation) and "What: a, b" in annotation and "Where?" in question


def test_spatial_promptings_ablations():
    answer, _ = ask(
        "spatial-prompting",
        asked={"scene": "demo", "question": "Where?"},
        select="uniform",
        poses=False,
        annotation=False,
        long=True,
    )
    assert len(answer.frames) == 30 and "Camera" not in answer.prompt and PROMPTS.annotation not in answer.prompt


def test_a_conversation_keeps_the_frames_in_its_first_turn():
    _, model = ask("route-r", asked=ASKED | {"history": [("What is here?", "A sofa.")]}, long=True)
    turns = model.batches[0][0].turns
    assert [turn.role for turn in turns] == ["user", "assistant", "user"]
    assert len(turns[0].parts) == 4 and turns[1].parts == ("A sofa.",)


def test_geometry_is_the_default_and_asks_as_route_r_where_it_cannot_measure(room):
    model = FakeModel()
    agent = SpatialAgent(model=model, objects=room)
    measured = agent.invoke(
        {"scene": "room", "question": "Which way is the sofa?", "situation": "I am at the table, facing the TV."}
    )
    assert (measured.answer, measured.source, measured.policy, model.batches) == ("left", "geometry", "geometry", [])
    assert "sofa:" in measured.evidence
    assert SpatialAgent(model=model, guess=True).invoke(ASKED).prompt == ask("route-r")[0].prompt


def test_geometry_answers_multiple_choice_with_a_letter(room):
    asked = {"scene": "room", "question": "Where is the door?", "pose": (0, 0, 0), "options": ["left", "right"]}
    assert SpatialAgent(objects=room).invoke(asked).answer == "B"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Policy.named("best"), "route-r"),
        (lambda: SpatialAgent(frames=999), "frames"),
        (lambda: SpatialAgent(frams=2), "frams"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(SpatioRouteError, match=message):
        make()


def test_a_router_that_only_thinks_falls_back_to_the_rule():
    router = FakeModel(say=lambda _: Completion("", "Let me see", (1,), 1, "length"))
    assert "unusable" in SpatialAgent("route-l", model=FakeModel(), router=router).invoke(ASKED).notes[0]


def test_a_local_reply_that_was_cut_off_has_a_note_and_an_empty_one_fails():
    cut = FakeModel(say=lambda _: Completion("It is to the", "", (1,), 1, "length"))
    assert "cut off" in SpatialAgent("route-r", model=cut).invoke(ASKED).notes[0]
    with pytest.raises(SpatioRouteError, match="empty reply"):
        SpatialAgent("route-r", model=FakeModel(say=lambda _: "")).invoke(ASKED)
