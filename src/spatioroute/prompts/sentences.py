"""Takes a reply out of its markup, splits it into sentences, and tells whether it declines to answer."""

import re

AUXILIARY = r"(?:is|are|am|was|were|(?<!trash )(?<!garbage )can|could|do|does|did|will|would|should|has|have)"
NEGATION = re.compile(
    r"\b(?:not(?! only)|no(?! doubt)|never|none|neither|nor|nothing|nobody|unable|unlikely|impossible|hardly|"
    r"out of(?= (?:\w+ )?(?:reach|sight|view))|beyond(?= (?:\w+ )?reach))\b"
)

_LONGEST = 4000  # Characters of a reply that are read.
_WRAPPERS = (
    r"<answer>(.*?)(?:</answer>|$)",
    r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}",
    r"<\|begin_of_box\|>(.*?)<\|end_of_box\|>",
    r'"answer"\s*:\s*"?([^"}\n]*)',
)
_CONTRACTIONS = {
    r"\bcan'?t\b|\bcannot\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b|(?<=\bdo)nt\b": " not",
    r"(?<=\bit|at|re)'s\b": " is",
    r"'re\b": " are",
    r"'m\b": " am",
    r"\b(?:rather than|instead of)\b": ", not",
}
_TO_KNOW = r"(?:know|tell|say|determine|answer|assist|help|provide|confirm|identify|judge|verify|count|estimate)"
_DECLINING = re.compile(
    rf"\b(?:(?:i|we|one) (?:\w+ ){{0,2}}not|^(?:can|do) not|unable|not able|not possible|impossible|hard|difficult|"
    rf"no way) (?:to )?(?:\w+ly )?(?:of knowing|{_TO_KNOW})\b"
    r"|\bnot (?:\w+ly |be |quite )?(?:sure|certain|known|determined|specified|stated|mentioned|answered)\b"
    r"|(?:^|\b(?:it|answer|this) is )not (?:\w+ly )?clear\b|\bnot see (?:how|what|wh[ei]\w+|if)\b"
    r"|\b(?:no|not (?:\w+ ){0,2}(?:enough|any|sufficient)|insufficient|not (?:provide|have|contain)) "
    r"(?:\w+ )?(?:idea|clue|information|context)\b"
    r"|\bnot (?:show|say|indicate|specify|reveal) (?:how|what|wh[ei]\w+|if)\b"
    r"|\b(?:unknown|unclear|unsure|uncertain|undetermined|indeterminate|unanswerable|dunno|idk)\b|^n/a$"
)
_APOLOGY = re.compile(r"^(?:(?:i am )?(?:sorry|afraid)|i apologi[sz]e|unfortunately|as an ai[\w ]*)\b[, ]*(?:but )?")
_UNSEEN = re.compile(r"\bnot (?:\w+ly |be |able to )?(?:see|seen|visible|shown?|find|in (?:the )?(?:view|frame))\b")
_ASKS_WHAT_IS_SEEN = re.compile(r"\b(?:see|seen|visible|view|sight|watch|there|any\w*|how many|have|contain)\b")


def plain(text: str) -> str:
    """Lower case and single spaces, with contractions written out."""
    text = text.lower().replace("\u2019", "'")
    for short, long in _CONTRACTIONS.items():
        text = re.sub(short, long, text)
    return " ".join(text.split())


def unwrapped(text: str) -> str:
    """The part that the reply marks as its answer, if it marks one, without markup."""
    text = text.rpartition("</think>")[2]
    ending = text[-_LONGEST:]
    marked = [found for wrapper in _WRAPPERS for found in re.findall(wrapper, ending, re.DOTALL | re.IGNORECASE)]
    text = re.sub(r'\\(?:text|math)\w*|[*`"{}$]', "", marked[-1] if marked else text)
    before, *after = re.split(r"(?i)(?<!cannot )(?<!can't )\banswer(?: is\b:?|\s*:)", text)
    return (after[-1] if after and after[-1].strip(" .\n") else before).strip()[:_LONGEST]


def sentences_of(text: str) -> list[str]:
    parts = (plain(part).strip(" .!?") for part in re.split(r"(?<=[.!?])\s+|\n+", unwrapped(text)))
    return [part for part in parts if part]


def committed(question: str, sentences: list[str]) -> list[str]:
    """The sentences, unless they open by declining. Then only what follows a "but" is kept, as a guess."""
    sentences = [rest for sentence in sentences if (rest := _APOLOGY.sub("", sentence))]
    if not sentences or not _declines(question, sentences[0]):
        return sentences
    _, *after = re.split(r"\b(?:but|however)\b,?", ". ".join(sentences), maxsplit=1)
    guess = after[0].partition(". ")[0].strip() if after else ""
    return [guess] if guess and not _declines(question, guess) else []


def _declines(question: str, sentence: str) -> bool:
    """Not seeing a door answers "Is there a door?", but not "Is the door open?"."""
    if re.match(r"(?:yes|no)(?:,|$)", sentence) and not _DECLINING.search(
        " ".join(re.split(r"[,;]|\bbut\b", sentence)[:2])
    ):
        return False
    opening = re.split(r"\b(?:but|although|though)\b", sentence)[0]
    return bool(_DECLINING.search(opening) or (_UNSEEN.search(opening) and not _ASKS_WHAT_IS_SEEN.search(question)))
