"""lexicon.toml, as tables to look words up in."""

import tomllib
from pathlib import Path

from spatioroute.mapping.names import listed

LEXICON = Path(__file__).with_suffix(".toml")
_DATA = tomllib.loads(LEXICON.read_text(encoding="utf-8"))


def section(name: str) -> dict[str, list[str]]:
    """Each entry's phrases."""
    return {key: listed(phrases) for key, phrases in _DATA[name].items()}


def meanings(name: str) -> dict[str, str]:
    """Each phrase's entry."""
    return {phrase: key for key, phrases in section(name).items() for phrase in phrases}


def stem(word: str) -> str:
    """Rough, but the same for "wash", "washes", "washed" and "washing"."""
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
