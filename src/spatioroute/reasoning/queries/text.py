"""The text form of a query, such as `count(objects("chair", within(2 m, "door")))`. It is parsed, and never run."""

import json
import re

from spatioroute.reasoning.queries.tree import MAX_DEPTH, METRES_IN, Call, Node, Query, QueryError

MAX_CHARACTERS = 2000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|-?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)|\w+|\S')


def format_query(query: Query) -> str:
    return "; ".join(map(format_node, query.statements))


def format_node(node: Node) -> str:
    if isinstance(node, str):
        return json.dumps(node, ensure_ascii=False)
    if not isinstance(node, Call):
        return f"{node:.6f}".rstrip("0").rstrip(".")
    if node.op in METRES_IN and node.args:
        return f"{format_node(node.args[0])} {node.op}"
    return f"{node.op}({', '.join(map(format_node, node.args))})" if node.args else node.op


def parse_query(text: str) -> Query:
    """Return the query that a text spells. Raise `QueryError`, with the place of the fault, if it spells none."""
    if len(text) > MAX_CHARACTERS:
        raise QueryError(f"A query may have at most {MAX_CHARACTERS:,} characters.")
    reader = _Reader(text)
    try:
        statements = [reader.read_node(1)]
        while reader.skip(";") and reader.next:
            statements.append(reader.read_node(1))
        if reader.next:
            raise QueryError(f"{reader.take()[:40]!r} is not expected")
        return Query(tuple(statements))
    except QueryError as error:
        raise QueryError(f"The query is not valid at character {reader.place + 1}: {error}.") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens = [("", len(text)), *reversed([(match[0], match.start()) for match in _TOKEN.finditer(text)])]
        self.place = 0  # Where the part that was read last begins.

    @property
    def next(self) -> str:
        return self._tokens[-1][0]

    def take(self) -> str:
        token, self.place = self._tokens.pop() if self.next else self._tokens[-1]
        return token

    def skip(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def read_node(self, depth: int) -> Node:
        token, start = self.take(), self.place
        if depth > MAX_DEPTH:
            raise QueryError(f"it nests over {MAX_DEPTH} deep")
        if len(token) > 1 and token[0] == '"':
            try:
                return str(json.loads(token))
            except ValueError as error:
                raise QueryError("this name has a bad escape") from error
        if re.fullmatch(r"[-.0-9]*[0-9]", token):
            return Call(self.take(), (float(token),)) if self.next in METRES_IN else float(token)
        if not token.isidentifier():
            raise QueryError(f"{token[:40]!r} is not expected" if token else "it ends too soon")
        arguments = []
        if self.skip("(") and not self.skip(")"):
            arguments.append(self.read_node(depth + 1))
            while self.skip(","):
                arguments.append(self.read_node(depth + 1))
            if self.take() != ")":
                raise QueryError('"," or ")" is expected')
        self.place = start
        return Call(token, tuple(arguments))
