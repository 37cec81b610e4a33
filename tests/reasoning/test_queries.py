import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.reasoning.queries import (
    JSON_SCHEMA,
    REFERENCE,
    QueryError,
    format_query,
    parse_query,
    query_from_json,
    query_to_json,
)
from tests.helpers import ROOT

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=500)
PIECES = st.sampled_from(
    ["count", "objects", "not", "near", "me", "2", "-.5", "m", '"a"', '"\\', "(", ")", ",", ";", " "]
)


@pytest.mark.parametrize(
    "text",
    [
        'count(objects("chair", not(near("table"))))',
        'face("bed"); objects("lamp", most(right, 2))',
        'convert(minus(distance(me, "door"), 1.5 m), ft)',
        'where("Sam\'s \\"big\\" café table; (old)")',
    ],
)
def test_a_query_survives_its_text_form_and_its_json_form(text):
    query = parse_query(text)
    jsonschema.validate(query_to_json(query), JSON_SCHEMA)
    assert format_query(query_from_json(query_to_json(query))) == text


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('count(objects("chair", beside("table")))', "character 24: there is no operator 'beside'"),
        ("count(left)", "character 1: count(direction) must be count(objects)"),
        ('count("chair"', "character 14"),
        ('count("chair") + 1', "character 16: '+' is not expected"),
        ('near("table")', "cannot stand alone"),
        ('__import__("os")', "no operator"),
        ("", "ends too soon"),
        ("not(" * 400, "nests over 12 deep"),
        ("count(either(" + '"a", ' * 200 + '"b"))', "over 120 parts"),
        ("x" * 10**6, "at most 2,000 characters"),
        ("clear(ahead, 99999999999 m)", "at most 1,000,000"),
    ],
    ids=range(11),
)
def test_a_bad_query_is_refused_with_the_place_of_its_fault(text, fault):
    with pytest.raises(QueryError, match=re.escape(fault)):
        parse_query(text)


def test_a_bad_json_query_is_refused_with_the_path_of_its_fault():
    with pytest.raises(QueryError, match=r"at \[0, 1\]: there is no operator"):
        query_from_json([{"op": "distance", "args": ["door", {"op": "you"}]}])
    endless = {"op": "not", "args": []}
    endless["args"].append(endless)
    with pytest.raises(QueryError, match="deep"):
        query_from_json([endless])


@seeded
@given(st.one_of(st.text(), st.lists(PIECES).map("".join)))
def test_any_text_is_a_query_or_a_query_error(text):
    try:
        query = parse_query(text)
    except QueryError as error:
        assert "character" in str(error)
    else:
        assert parse_query(format_query(query)) == query


def test_the_docs_list_every_operator():
    page = (ROOT / "docs/queries.md").read_text().replace("\\|", "|")
    assert not [
        form for section in REFERENCE.values() for form in section if f"`{form.partition(' -> ')[0]}`" not in page
    ]
