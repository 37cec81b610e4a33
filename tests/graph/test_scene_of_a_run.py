"""Which scene a run of the graph may open."""

import pytest

from spatioroute import Policy, SpatialAgent, SpatioRouteError
from tests.helpers import FakeModel, solid


@pytest.fixture
def outside(tmp_path):
    """A question about a picture that is not in the data folder."""
    solid("blue").save(tmp_path / "outside.png")
    return {"scene": str(tmp_path / "outside.png"), "question": "Color?"}


@pytest.mark.parametrize("policy", ["route-r", "geometry"])
def test_the_graph_is_confined_by_default_and_invoke_and_batch_are_not(policy, data, outside):
    agent = SpatialAgent(model=FakeModel(), data=data).with_policy(policy)
    assert agent.invoke(outside).answer == agent.batch([outside])[0].answer == "blue"
    assert agent.graph.invoke(outside | {"scene": "red"})["answer"] == "red"
    for name in (outside["scene"], "../outside.png", "missing"):
        with pytest.raises(SpatioRouteError, match=r"There is no scene .*confined=False"):
            agent.graph.invoke(outside | {"scene": name})


def test_the_graph_of_an_agent_with_no_data_folder_is_confined_too(outside):
    with pytest.raises(SpatioRouteError, match="There is no scene"):
        SpatialAgent("route-r", model=FakeModel()).graph.invoke(outside)


def test_confined_can_be_turned_off_for_the_graph_or_on_for_everything(data, outside):
    trusting = SpatialAgent(model=FakeModel(), data=data, confined=False).with_policy("route-r")
    assert trusting.graph.invoke(outside)["answer"] == "blue"
    with pytest.raises(SpatioRouteError, match="There is no scene"):
        SpatialAgent(model=FakeModel(), data=data, confined=True).invoke(outside)


def change_in_place(state):
    state["asked"]["scene"] = "blue"
    return {"asked": state["asked"]}


def replace_scene(state):
    return {"asked": state["asked"] | {"scene": "blue"}}


@pytest.mark.parametrize("hook", [replace_scene, change_in_place])
@pytest.mark.parametrize("node", ["classify", "rule", "answer"])
def test_a_hook_cannot_change_the_scene(data, node, hook):
    agent = SpatialAgent(Policy(after={node: hook}), model=FakeModel(), data=data)
    for ask in (agent.invoke, agent.graph.invoke):
        with pytest.raises(SpatioRouteError, match=f"After {node}, .*scene"):
            ask({"scene": "red", "question": "Color?"})


def test_what_a_hook_changes_in_place_is_not_kept(data):
    policy = Policy(after={"classify": lambda state: state["asked"].update(scene="blue")})
    answer = SpatialAgent(policy, model=FakeModel(), data=data).invoke({"scene": "red", "question": "Color?"})
    assert (answer.scene, answer.answer) == ("red", "red")


def test_a_hook_can_reword_the_question(data):
    policy = Policy(after={"classify": lambda state: {"asked": state["asked"] | {"question": "Hue?"}}})
    answer = SpatialAgent(policy, model=FakeModel(), data=data).invoke({"scene": "red", "question": "Color?"})
    assert answer.question == "Hue?" and "Hue?" in answer.prompt
