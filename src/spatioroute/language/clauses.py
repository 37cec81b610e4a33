"""Which parts of a situation still hold of the asker: not what is denied, past, or said of someone else."""

from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from spatioroute.language.parsing.lexicon import meanings, section
from spatioroute.language.parsing.tokens import DETERMINERS, NUMBER, ROOM, SIDE, THING, WAY, Token
from spatioroute.language.uses import Use, use_in
from spatioroute.reasoning.query import Way

_STANCE = section("stance")
FACING_WORDS = {word for phrase in _STANCE["facing"] for word in phrase.split()}
_PEOPLE = set(meanings("people"))
_BREAKS = {".", ",", ";", "!", "?", "and", "but", "while", "then", "so", "whereas", "because", "although", "who"}
_STANDING = {"i", "am", "we", "are", "stand", "standing", "stood", "now", "just", "right", "here", "of", "it", "if"}
_STANDING |= DETERMINERS | _BREAKS | {"middle", "center", "located", "positioned", "were", "was", "when", "from"}
_VERBS = {"is", "are", "was", "were", "'s", "has", "sits", "stands", "faces", "watches", "looks"}


@dataclass
class Account:
    """The clauses that hold, in their order."""

    clauses: list[list[Token]] = field(default_factory=list)
    turn: float = 0
    doubtful: bool = False

    @property
    def tokens(self) -> list[Token]:
        return [token for clause in self.clauses for token in clause]

    @property
    def oriented(self) -> bool:
        return any(map(orients, self.clauses))


def account_of(tokens: list[Token]) -> Account:
    clauses, account, of_others = clauses_of(_plainer(tokens)), Account(), False
    in_present = any(says(clause, ["i am", "now"]) for clause in clauses)
    sequel = False
    for clause in clauses:
        of_others = _is_of_others(clause) or (of_others and not says(clause, ["i", "me", "my"]))
        past = says(clause, _STANCE["past"]) or (in_present and says(clause, ["i was", "i had been"]))
        arrives = says(clause, _STANCE["arriving"])  # Who came in a minute ago is still there.
        sequel = (
            sequel
            or (arrives and says(clause, ["to", "over"]) and not says(clause, ["after"]))
            or says(clause, ["then", "now", "after that", "afterwards", "next i"])
        )
        clause = list(takewhile(lambda token: token.text not in _STANCE["denial"], clause))
        if of_others or (past and not arrives):
            continue
        names = any(token.tag == THING for token in clause)
        if (turn := turn_in(clause)) is not None and account.oriented and not names:
            account.turn += turn
        elif (
            not names
            and not account.turn
            and says(clause, ["away", *_STANCE["turn"]])
            and not says(clause, ["it", "on", "off", "from"])
        ):
            # To who knows where.
            account = Account([earlier for earlier in account.clauses if not orients(earlier)])
        elif (
            not names and account.clauses and says(clause, [*_STANCE["moving"], "steps"]) and _has(clause, WAY, NUMBER)
        ):
            account.doubtful = True
        else:
            if names and sequel and says(clause, _STANCE["moving"]):
                account = Account()
            elif names and (account.turn or (sequel and says(clause, _STANCE["facing"])) or says(clause, ["to face"])):
                account = replace(account, clauses=[c for c in account.clauses if not orients(c)], turn=0)
            account.clauses.append(clause)
            sequel = sequel and not names
    return account


def clauses_of(tokens: list[Token]) -> list[list[Token]]:
    """Each starts with the word or mark that parts it from the one before."""
    clauses: list[list[Token]] = [[]]
    for token in tokens:
        if token.text in _BREAKS and any(earlier.text not in _BREAKS for earlier in clauses[-1]):
            clauses.append([])
        clauses[-1].append(token)
    return clauses


def _plainer(tokens: list[Token]) -> list[Token]:
    """Rewords "my left side facing the TV" and "facing away from it", neither of which is to face it."""
    plainer: list[Token] = []
    for token in tokens:
        plainer.append(token)
        if len(plainer) > 3 and token.tag == THING:
            side, verb, article = plainer[-4:-1]
            if side.tag == WAY and side.text.endswith("side") and verb.text in ("facing", "toward"):
                plainer[-4:] = [Token("and"), article, token, side]
        if says(plainer[-3:], ["facing away from", "turned away from", "looking away from", "face away from"]):
            plainer[-3:] = map(Token, ("with", "my", "back", "to"))
        earlier = [thing for thing in plainer if thing.tag == THING] if token.text == "it" or token.tag == WAY else []
        if earlier and token.tag == WAY and says(plainer[-3:-1], ["it is"]):
            plainer[-3:-2] = [Token("the"), earlier[-1]]
        elif earlier and token.text == "it" and says(plainer[-3:], ["back to", "back against"]):
            plainer[-1:] = [Token(","), Token("the"), earlier[-1], Token("behind me", WAY, Way(180))]
    return plainer


def says(tokens: list[Token], phrases: list[str]) -> bool:
    text = f" {' '.join(token.text for token in tokens)} "
    return any(f" {phrase} " in text for phrase in phrases)


def orients(clause: list[Token]) -> bool:
    """Standing by a thing says nothing of the heading. Facing it, using it, or having it on one side does."""
    concerns = _has(clause, THING, WAY, ROOM) or says(clause, ["it"]) or bool(activity_in(clause))
    words = [(before.text, token) for before, token in pairwise([Token(""), *clause]) if not is_standing_by([token])]
    acts = (before == "i" or token.text.split()[0].endswith(("ing", "ed")) for before, token in words)
    return concerns and (any(acts) or _has(clause, WAY, SIDE) or says(clause, _STANCE["orienting"]))


def activity_in(clause: list[Token]) -> Use | None:
    """Such as "washing my hands", which names the sink without its name."""
    use = use_in(clause)
    return use if use and clause[use.places[0]].text.endswith("ing") else None


def is_standing_by(clause: list[Token]) -> bool:
    return all(
        token.text in _STANDING or token.tag in (THING, ROOM) or token.value in ("beside", "in") for token in clause
    )


def faced(clause: list[Token]) -> Token | None:
    """The thing that comes right after a word for facing."""
    for place, token in enumerate(clause):
        before = " ".join(earlier.text for earlier in clause[:place] if earlier.text not in DETERMINERS)
        facing = any(f" {before}".endswith(f" {phrase}") for phrase in _STANCE["facing"])
        if token.tag == THING and facing and not says(clause[:place], ["back", "side"]):
            return token
    return None


def turn_in(clause: list[Token]) -> float | None:
    """In degrees anticlockwise."""
    ways = [token.value.angle for token in clause if token.tag == WAY]
    turning = says(clause, _STANCE["turn"]) or (bool(ways) and says(clause, ["make a", "take a", "hang a", "i face"]))
    if says(clause, _STANCE["half_turn"]) and (turning or says(clause, ["do", "did", "face", "facing", "look"])):
        return 180
    amounts = [token.value for token in clause if token.tag == NUMBER and token.value > 12]
    if says(clause, ["anticlockwise", "counterclockwise", "counter clockwise", "anti clockwise", "clockwise"]):
        ways = [90 if says(clause, ["anticlockwise", "counterclockwise", "counter", "anti"]) else -90]
    if not turning or not (ways or amounts in ([180], [360])):
        return None
    times = 2 if says(clause, ["twice", "two times"]) else 0.5 if says(clause, ["slightly", "a bit", "a little"]) else 1
    return float(amounts[0] * (-1 if ways and ways[0] < 0 else 1) if amounts else ways[0] * times)


def _is_of_others(clause: list[Token]) -> bool:
    """Its subject is a person, or a thing or a part of the asker that faces something: "the sofa faces the door"."""
    words = [token for token in clause if token.text not in _BREAKS | DETERMINERS | {"with"}]
    if not words or says(clause, ["i", "we"]):
        return False
    facing = says(clause, [*_STANCE["facing"], "watches"]) and not says(clause, ["me", "back"])
    verb = len(words) > 1 and words[1].text in _VERBS
    return words[0].text in _PEOPLE or clause[0].text == "who" or (facing and (words[0].tag == WAY or verb))


def _has(clause: list[Token], *tags: str) -> bool:
    return any(token.tag in tags for token in clause)
