import json

import pytest
from langchain_core.language_models import FakeListChatModel

from tests.helpers import FakeModel, ask
from tests.servers import calling, serving

NOT_AT_TABLE = 'count(objects("chair", not(near("table"))))'


def reading(*queries):
    return serving(lambda body, number: calling("submit_query", number, query=queries[len(body["messages"]) // 2 - 1]))


def test_a_served_model_reads_another_language_through_a_tool_call(cli, room):
    with reading(NOT_AT_TABLE) as server:
        options = ("--scene", "room", "--objects", room, "--reader", "m", "--reader-url", server.url, "--json")
        said = json.loads(cli("ask", "Wie viele Stühle stehen nicht am Tisch?", *options).out)
    assert (said["answer"], said["query"], said["reason"], said["confidence"]) == ("one", NOT_AT_TABLE, None, None)
    assert server.bodies[0]["tool_choice"]["function"]["name"] == "submit_query"


def test_an_invalid_query_is_sent_back_once_with_its_error():
    with reading('count(beside("table"))', NOT_AT_TABLE) as server:
        assert ask("How many chairs are not at the table?", reader="m", reader_url=server.url).answer == "one"
    assert "no operator 'beside'" in server.bodies[1]["messages"][-1]["content"]
    with reading("count(", "count(") as server:
        assert ask("How many chairs?", reader="m", reader_url=server.url).reason == "not_understood"
    assert len(server.bodies) == 2


@pytest.mark.parametrize(
    ("query", "answer"), [(NOT_AT_TABLE, "one"), ('count(objects("chair", near("table")))', "unknown")]
)
def test_a_model_with_no_tools_writes_the_query_as_text_and_is_checked_too(query, answer):
    assert ask("How many chairs are not at the table?", reader=FakeListChatModel(responses=[query])).answer == answer


def test_a_local_model_reads_the_situation_too():
    def say(request):
        query = 'at("table"); face("tv")' if "situation: Ich" in request.turns[-1].parts[0] else 'direction("sofa")'
        return f"<tool_call>{json.dumps({'name': 'submit_query', 'arguments': {'query': query}})}</tool_call>"

    assert (
        ask("Wo ist die Couch?", "Ich stehe am Tisch und schaue zum Fernseher.", reader=FakeModel(say=say)).answer
        == "left"
    )
