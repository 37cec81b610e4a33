"""Takes a message apart: where it puts the asker, its questions, and the talk around them."""

from dataclasses import dataclass, field

from spatioroute.language.clauses import FACING_WORDS, says, turn_in
from spatioroute.language.parsing.tokens import ANYTHING, BULK, NUMBER, ORDER, RELATION, SIDE, THING, UNIT, WAY, Token
from spatioroute.mapping.names import KNOWN

_ASKING = {"what", "which", "where", "how", "who", "why", "whose", "whereabouts"}
_AUXILIARIES = {"is", "are", "am", "can", "could", "do", "does", "did", "will", "would", "should", "has", "have"}
_ORDERS = {"take", "show", "point", "guide", "find", "count", "give", "measure", "lead", "help", "direct", "locate"}
_LINKS = {"and", "so", "also", "but", "well", "then", "now", "plus", "or"}
_MARKS = {".", "?", "!", ";", ",", ":"}
_SUPPOSING = {"if", "when", "suppose", "supposing", "imagine", "assuming", "while", "say", "after", "once"}
_POSTURES = {"stand", "standing", "stood", "sit", "sitting", "sat", "seated", "lying", "laying", "leaning", "back"}
_ASIDES = {"if", "so", "because", "since", "as", "i", "in case", "need", "want", "before"}
_TURN_WORDS = {"i", "turn", "turned", "turning", "spin", "my", "head", "body", "around", "degrees", "to", "were", "by"}


@dataclass
class Message:
    questions: list[list[Token]] = field(default_factory=list)
    supposition: list[Token] = field(default_factory=list)  # "If I am by the bed, facing the door".
    talk: list[Token] = field(default_factory=list)  # "I am thirsty", "so that I can leave".
    turn: float = 0


def message_of(tokens: list[Token]) -> Message:
    message, open_question, supposing = Message(), False, False
    tokens, message.turn = _without_turn(_without_report(tokens))
    parts = _parts(tokens)
    waiting: list[Token] = []  # Words before a question that may belong to it: "Left or right, ...".
    for part in parts:
        words = [token for token in part if token.text not in _MARKS]
        while len(words) > 1 and words[0].text in _LINKS - {"or"} and (message.questions or _opens(words[1:])):
            words.pop(0)
        if not words:
            continue
        if (_opens(words) or (not message.questions and not supposing and _asks(words, part, waiting))) and not (
            open_question and words[0].text == "which" and part[0].text != "and"
        ):
            message.questions.append([*waiting, *words])
            waiting, open_question, supposing = [], True, False
        elif _places_asker(words) or (supposing and not _is_aside(words)):
            message.supposition += part
            supposing = True
        elif _is_aside(words) and len(parts) > 1:
            message.talk += part
        elif message.questions and (open_question or says(words, ["or"])):
            message.questions[-1] += [Token(","), *words]
        elif message.questions and part[0].text == "and":
            message.questions.append(part)
        elif (
            message.questions or part[-1].text in (".", "!") or (len(parts) > 1 and _is_chat(words, parts[-1] is part))
        ):
            message.talk += part
        else:
            waiting += [*words, Token(",")]
        open_question = open_question and part[-1].text not in (".", "?", "!")
    if not message.questions:  # A statement, such as "I need the toilet".
        message.questions = [[token for token in waiting[:-1] or message.talk if token.text not in _MARKS - {","}]]
    return message


def _parts(tokens: list[Token]) -> list[list[Token]]:
    """Cut at marks, and where a question or a condition starts without one."""
    parts: list[list[Token]] = [[]]
    for place, token in enumerate(tokens):
        last, rest = parts[-1], tokens[place : place + 6]
        asks = _opens(rest) and not _opens(last) and _starts_unmarked(last, rest)
        adds = token.text == "and" and _opens(rest[1:]) and rest[1].text not in _ORDERS
        conditions = token.text in ("if", "when", "because", "so", "since") and says(rest[1:3], ["i", "there"])
        if any(earlier.text not in _LINKS for earlier in last) and (asks or adds or conditions):
            parts.append([])
        parts[-1].append(token)
        if token.text in _MARKS:
            parts.append([])
    return [part for part in parts if part]


def _starts_unmarked(before: list[Token], rest: list[Token]) -> bool:
    """As in "im by the bed wheres the door"."""
    if not before or not (_places_asker(before) or _is_aside(before)) or before[-1].text in ("from", "me", "to", "for"):
        return False
    return rest[0].text in ("where", "how", "what") or says(
        rest[:2], ["which way", "which direction", "can i", "is there"]
    )


def _opens(words: list[Token]) -> bool:
    if not words:
        return False
    first, second = words[0], words[1].text if len(words) > 1 else ""
    led = first.text in ("in", "to", "on", "at", "toward", "from") and second in ("which", "what")
    return first.text in _ASKING | _AUXILIARIES | _ORDERS or led


def _asks(words: list[Token], part: list[Token], waiting: list[Token]) -> bool:
    """A whole question with no opening word: "Fridge on the left or the right?"."""
    return part[-1].text == "?" and not waiting and any(token.tag in (THING, ANYTHING) for token in words)


def _places_asker(words: list[Token]) -> bool:
    rest = [
        token for token in words if token.text not in _SUPPOSING | _LINKS | {"i", "am", "were", "was", "with", "my"}
    ]
    if not rest or not any(token.tag == THING for token in rest) or says(words, ["looking for", "want", "need"]):
        return False
    first, own = rest[0], says(words, ["i", "my"])
    placed = first.tag in (RELATION, SIDE) and (own or first.text.split()[0] in _POSTURES)
    return (
        placed
        or first.text in _POSTURES
        or (first.text in FACING_WORDS and first.text.startswith(("fac", "look", "watch")))
    )


def _is_chat(words: list[Token], last: bool) -> bool:
    """As "settle a bet," is before a question. "Left or right," and "of the two," belong to it."""
    return not last and not any(
        token.tag in (WAY, UNIT, BULK, ORDER)
        or token.text.endswith("er")
        or (token.tag == THING and token.value in KNOWN)
        or "o'clock" in token.text
        for token in words
    )


def _is_aside(words: list[Token]) -> bool:
    return words[0].text in _ASIDES or (
        words[0].tag != WAY and says(words[:2], ["in case", "to get", "to go", "to reach", "there is", "my"])
    )


def _without_report(tokens: list[Token]) -> list[Token]:
    """Takes out "my son wants to know if"."""
    for place in range(len(tokens) - 2):
        if says(tokens[place : place + 2], ["to know", "is asking", "was asking"]):
            start = max((n + 1 for n, token in enumerate(tokens[:place]) if token.text in _MARKS), default=0)
            return tokens[:start] + tokens[place + 2 + (tokens[place + 2].text in ("if", "whether")) :]
    return tokens


def _without_turn(tokens: list[Token]) -> tuple[list[Token], float]:
    """Takes out "if I turn around"."""
    for start in (place for place, token in enumerate(tokens) if token.text in _SUPPOSING):
        end = start + 1
        while end < len(tokens) and (tokens[end].text in _TURN_WORDS or tokens[end].tag in (WAY, NUMBER)):
            end += 1
        if (turn := turn_in(tokens[start:end])) is not None:
            return tokens[:start] + tokens[end:], turn
    return tokens, 0
