"""The query language: its typed trees, their text form and their JSON form. docs/queries.md describes it."""

from spatioroute.reasoning.queries.schema import JSON_SCHEMA, query_from_json, query_to_json
from spatioroute.reasoning.queries.text import format_node, format_query, parse_query
from spatioroute.reasoning.queries.tree import (
    MAX_NAME,
    METRES_IN,
    REFERENCE,
    SIGNATURES,
    Call,
    Node,
    Query,
    QueryError,
    call,
    conditions_of,
    name_of,
    names_in,
    op_of,
    rewrite,
    type_of,
    walk,
)

__all__ = [
    "JSON_SCHEMA",
    "MAX_NAME",
    "METRES_IN",
    "REFERENCE",
    "SIGNATURES",
    "Call",
    "Node",
    "Query",
    "QueryError",
    "call",
    "conditions_of",
    "format_node",
    "format_query",
    "name_of",
    "names_in",
    "op_of",
    "parse_query",
    "query_from_json",
    "query_to_json",
    "rewrite",
    "type_of",
    "walk",
]
