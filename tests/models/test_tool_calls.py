import json

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool

from spatioroute import SpatioRouteError
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.engine.families import Family
from spatioroute.models.engine.loaded import LoadedModel
from tests.helpers import FakeModel

CALL = '{"name": "measure", "arguments": {"thing": "sofa"}}'


@tool
def measure(thing: str) -> str:
    """Measure a thing."""
    return "2 m"


@pytest.mark.parametrize(
    ("text", "words", "count"),
    [
        (f"Let me see.\n<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}</tool_call>", "Let me see.", 2),
        (f"<tool_call>[{CALL}]</tool_call>", "", 1),
        (CALL.replace("arguments", "parameters"), "", 1),
        (f"{CALL}; {CALL}", "", 2),
        ('{"name": "Bob", "age": 3}', '{"name": "Bob", "age": 3}', 0),
        ("It is 2 m long.", "It is 2 m long.", 0),
    ],
)
def test_calls_are_read_from_the_reply(text, words, count):
    message = FakeModel(say=lambda request: text).bind_tools([measure]).invoke("How long is the sofa?")
    assert (
        message.text == words
        and [(c["name"], c["args"]) for c in message.tool_calls] == [("measure", {"thing": "sofa"})] * count
    )
    assert len({call["id"] for call in message.tool_calls}) == count


def test_a_call_that_was_cut_off_is_not_run():
    message = FakeModel(say=lambda request: f"<tool_call>{CALL[:-5]}").bind_tools([measure]).invoke("?")
    assert not message.tool_calls and len(message.invalid_tool_calls) == 1


def test_tools_calls_and_results_go_through_the_models_own_template(tiny, monkeypatch):
    model, prompt, prompts = LocalChatModel(model=tiny("qwen2_tools"), max_tokens=2), LoadedModel.prompt, []
    monkeypatch.setattr(
        LoadedModel, "prompt", lambda self, request: prompts.append(made := prompt(self, request)) or made
    )
    earlier = [
        AIMessage("", tool_calls=[{"name": "measure", "args": {"thing": "sofa"}, "id": "1"}]),
        ToolMessage("2 m", tool_call_id="1"),
    ]
    model.bind_tools([measure], tool_choice="measure").invoke([("user", "How long?"), *earlier])
    text = model.engine.loaded.tokenizer.decode(prompts[0].tokens)
    assert "Measure a thing." in text and CALL in text and "Result: 2 m" in text
    assert text.endswith('assistant\n<tool_call>\n{"name": "measure", "arguments":')


def test_a_model_with_no_tool_template_says_so(tiny, cli):
    with pytest.raises(SpatioRouteError, match="cannot call tools"):
        LocalChatModel(model=tiny("qwen2")).bind_tools([measure]).invoke("?")
    assert "cannot call tools" in cli("agent", "Go.", "--scene", "demo", "--planner", tiny("qwen2")).err


def test_agent_runs_with_no_key(cli, fake, room):
    call = {"name": "count_objects", "arguments": {"scene": "room", "name": "chair"}}
    fake.say = lambda request: (
        f"There are {request.turns[-1].parts[0]}." if request.turns[-1].role == "tool" else json.dumps(call)
    )
    assert cli("agent", "Count the chairs.", "--scene", "room", "--objects", room).out == "There are 3.\n"


def test_a_history_from_another_provider_is_taken():
    blocks = [
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "1", "name": "measure", "input": {"thing": "sofa"}},
    ]
    model, earlier = (
        FakeModel(),
        AIMessage(blocks, tool_calls=[{"name": "measure", "args": {"thing": "sofa"}, "id": "1"}]),
    )
    model.bind_tools([measure]).invoke([("user", "How long?"), earlier, ToolMessage("2 m", tool_call_id="1")])
    assert model.batches[0][0].turns[1].parts == ("One moment.",)


def test_a_model_on_the_plain_path_is_given_its_tools_too(tiny, monkeypatch):
    def reply():
        model = LocalChatModel(model=tiny("qwen2_tools"), precision="fp32", max_tokens=4)
        return model.bind_tools([measure], tool_choice="measure").invoke("How long?").usage_metadata

    shared = reply()
    monkeypatch.setattr("spatioroute.models.engine.loaded.family_of", lambda config: Family())
    assert reply() == shared
