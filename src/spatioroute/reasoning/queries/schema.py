"""The JSON form of a query: a list of statements, in which a call is {"op": NAME, "args": [...]}."""

from typing import Any

from spatioroute.reasoning.queries.tree import MAX_DEPTH, MAX_NODES, SIGNATURES, Call, Node, Query, QueryError

_NODES = {"type": "array", "items": {"$ref": "#/$defs/node"}, "maxItems": MAX_NODES}
_CALL = {
    "type": "object",
    "properties": {"op": {"enum": sorted(SIGNATURES)}, "args": _NODES},
    "required": ["op"],
    "additionalProperties": False,
}
JSON_SCHEMA = _NODES | {
    "title": "Query",
    "minItems": 1,
    "$defs": {"node": {"anyOf": [{"type": "string"}, {"type": "number"}, _CALL]}},
}


def query_to_json(query: Query) -> list[Any]:
    def convert(node: Node) -> Any:
        return {"op": node.op, "args": [*map(convert, node.args)]} if isinstance(node, Call) else node

    return [*map(convert, query.statements)]


def query_from_json(statements: list[Any]) -> Query:
    """Return the query. Raise `QueryError`, with the path of the fault, if it is not valid."""
    path: list[int] = []

    def convert_all(given: Any) -> tuple[Node, ...]:
        if not isinstance(given, list) or len(given) > MAX_NODES or len(path) >= MAX_DEPTH + bool(not given):
            raise QueryError(f"this must be a list of at most {MAX_NODES} parts, nested at most {MAX_DEPTH} deep")
        nodes = []
        for index, part in enumerate(given):
            path.append(index)
            nodes.append(convert(part))
            path.pop()
        return tuple(nodes)

    def convert(given: Any) -> Node:
        if isinstance(given, str | int | float) and not isinstance(given, bool):
            return given
        if not (isinstance(given, dict) and isinstance(given.get("op"), str) and given.keys() <= {"op", "args"}):
            raise QueryError('a part is a name, a number or {"op": ..., "args": [...]}')
        return Call(given["op"], convert_all(given.get("args", [])))

    try:
        return Query(convert_all(statements))
    except QueryError as error:
        raise QueryError(f"The query is not valid at {path}: {error}.") from None
