"""A conversation in `messages`: reads the question and what came before it, and writes the reply."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.state import Answer, Asked
from spatioroute.language.reading import Parser
from spatioroute.language.situation import read_stance
from spatioroute.reasoning.placing.stance import Situation

_KEY = "spatioroute"  # Under this, a reply's metadata holds what the next turn needs.
_STATEMENT = re.compile(
    r"\s*((?:now )?(?:i am|i'm|i have|i've|i just|i turn|i walk|we are|we're|my back)\b[^?!.]*)(?:[.!]|$)",
    re.IGNORECASE,
)


def read_turn(messages: Sequence[Any], given: dict[str, Any], parser: Parser) -> dict[str, Any]:
    """Return a `Question`'s fields, from the last message and from the replies before it.

    What is `given` beside the messages comes first. The scene, and where the asker is, hold until they are changed.
    """
    if not messages or not isinstance(messages[-1], HumanMessage):
        raise SpatioRouteError("Give a `question`, or `messages` that end with the user's.")
    earlier = [
        own.response_metadata[_KEY] for own in messages if isinstance(own, AIMessage) and _KEY in own.response_metadata
    ]
    given = {key: value for key, value in given.items() if value not in (None, "")}
    scene = given.get("scene", earlier[-1]["scene"] if earlier else None)
    earlier = [own for own in earlier if own["scene"] == scene]
    situation, question = _split_situation(str(messages[-1].text), parser)
    last = earlier[-1] if earlier else {"situation": "", "pose": None}
    place = {key: given.get(key) for key in ("situation", "pose")} if given.keys() & {"situation", "pose"} else last
    if situation:  # "I turn left" goes on from where the asker was, and "I am at the door" starts again.
        anew = Situation(read_stance(situation, parser)).locates or not (place["situation"] or place["pose"])
        place = {
            "situation": situation if anew else f"{place['situation'] or ''} {situation}",
            "pose": None if anew else place["pose"],
        }
    history = [(own["question"], own["text"]) for own in earlier]
    turn = {
        "scene": scene,
        "question": question or "Where am I?",
        "situation": place["situation"],
        "pose": place["pose"],
    }
    return {"history": history} | given | turn


def _split_situation(text: str, parser: Parser) -> tuple[str, str]:
    """Return the opening sentences of a message that say where the asker is, and the rest."""
    end = 0
    while found := _STATEMENT.match(text, end):
        end = found.end()
    places = any(statement.op != "nowhere" for statement in read_stance(text[:end], parser))
    return (text[:end].strip(), text[end:].strip()) if places else ("", text)


def write_reply(asked: Asked, answer: Answer) -> AIMessage:
    kept = {key: asked[key] for key in ("scene", "question", "situation", "pose")}
    said = "\n".join([answer.sentence or answer.text, *(f"Note: {note}" for note in answer.notes)])
    return AIMessage(said, response_metadata={_KEY: kept | {"text": answer.text, "answer": answer.answer}})
