"""Corrections as lines of text.

A plain line is forgiving: quotes, a final full stop and the article before a new name are dropped. After a verb with a
colon, as in `rename: "door to garden 1" to "gate"`, a name in quotes is a JSON string and is taken exactly.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterator

import numpy as np

from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.corrections.kinds import Add, Correction, Nickname, Remove, Rename, SetSize, Target
from spatioroute.mapping.supplied import METRES_IN

MAX_LINES = 2000
_MAX_CHARACTERS = 400  # In a line, leaving out its comment and its exact names.
_EXAMPLES = {
    "rename": '"rename toilet 2 to trash can"',
    "remove": '"remove door at 1.5, 2"',
    "nickname": '"nickname door 1 as front door"',
    "add": '"add piano at 1, 2 size 1.5, 0.6, 1.2" (a place, and a size in metres)',
    "set": '"set table height to 75 cm" (height or length)',
}
USAGE = " or ".join(_EXAMPLES.values())

_NUMBER = r"[-+]?(?:\d{1,6}(?:\.\d+)?|\.\d+)"
_PLACE = rf" at \(?(?P<x>{_NUMBER}),? (?P<y>{_NUMBER})\)?"
_TARGET = rf"(?P<name>.+?)(?:{_PLACE})?"
_ADD = rf"(?P<name>.+?){_PLACE} size (?P<size>{_NUMBER}(?:(?:,| x)? {_NUMBER}){{2}})(?: above (?P<above>{_NUMBER}))?"
_SET = rf"{_TARGET} (?P<side>height|length) to (?P<value>{_NUMBER}) ?(?P<unit>{'|'.join(METRES_IN)})"
_QUOTED = re.compile(r'(?<!\S)"(?:[^"\\]|\\.)*+"(?=\.?(?:\s|$))')
_PLACEHOLDER = re.compile(r"\0(\d+)\0")  # Stands for a quoted name while the rest of its line is parsed.


def parse_line(line: str, exact_quotes: bool = False) -> list[Correction]:
    """Return each way to read a line, shortest target first. "rename a to b to c" has two.

    Args:
        line: The text of one correction.
        exact_quotes: Whether quotes count even without a colon after the verb. They do in a line that is being given
            now, but not in a stored one, where they were always ignored.
    """
    quoted: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        quoted.append(found[0])
        return f"\0{len(quoted) - 1}\0"

    def restore(name: str) -> str:
        restored = _PLACEHOLDER.sub(lambda found: quoted[int(found[1])], name)
        return str(json.loads(restored)) if _PLACEHOLDER.fullmatch(name) else restored

    line = line.replace("\0", "")
    if exact_quotes or re.match(r"\s*\w+:", line):
        line = _QUOTED.sub(set_aside, re.sub('“([^“”"\\\\]*)”', r'"\1"', line))
    else:
        line = re.sub('["“”]', "", line)
    verb, _, rest = _tidy(line).partition(" ")
    verb = verb.lower().removesuffix(":")
    with contextlib.suppress(ValueError):  # A name is empty or too long, or has an escape that JSON lacks.
        if len(rest) <= _MAX_CHARACTERS and (readings := list(_read(verb, rest, restore))):
            return readings
    raise SpatioRouteError(f"A correction reads like {_EXAMPLES.get(verb, USAGE)}.")


def format_line(correction: Correction) -> str:
    """Return a line whose only reading is this correction. It is a plain line wherever one will do."""
    plain = " ".join(_spell(correction, str))
    with contextlib.suppress(SpatioRouteError):
        if plain.isprintable() and parse_line(plain) == [correction]:
            return plain
    return ": ".join(_spell(correction, _quote))


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are neither blank nor comments, with their numbers from 1."""
    for number, line in enumerate(text.splitlines()[:MAX_LINES], 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield number, line


def target_names(text: str) -> Iterator[str]:
    """Yield the names of the objects that a text corrects, which the map must have looked for."""
    for _, line in numbered_lines(text):
        with contextlib.suppress(SpatioRouteError):  # It is refused, with its number, when it is applied.
            if not isinstance(correction := parse_line(line)[0], Add):
                yield correction.target.name


def require_within_limit(line_count: int, source: str) -> None:
    if line_count > MAX_LINES:
        raise SpatioRouteError(f"{source} may hold at most {MAX_LINES:,} lines of corrections.")


def _tidy(line: str) -> str:
    """Return a line without its comment and its full stop, and with regular spaces and minus signs."""
    plain = re.sub(r"\s#\s.*", "", line).replace("\N{MINUS SIGN}", "-").replace(",", ", ")
    return " ".join(plain.split()).replace(" ,", ",").removesuffix(".")


def _read(verb: str, rest: str, restore: Callable[[str], str]) -> Iterator[Correction]:
    def match(form: str, text: str) -> re.Match[str] | None:
        return re.fullmatch(form, text, re.IGNORECASE)

    def target(found: re.Match[str]) -> Target:
        return Target(restore(found["name"]), (float(found["x"]), float(found["y"])) if found["x"] else None)

    if verb in ("rename", "nickname"):
        for joint in re.finditer(r"(?i) (?:to|as)(?= .)", rest):
            if found := match(_TARGET, rest[: joint.start()]):
                name = re.sub(r"(?i)^(?:the|an?|my) ", "", rest[joint.end() + 1 :])
                yield (Rename if verb == "rename" else Nickname)(target(found), restore(name))
    elif verb == "remove" and (found := match(_TARGET, rest)):
        yield Remove(target(found))
    elif verb == "set" and (found := match(_SET, rest)):
        yield SetSize(target(found), found["side"].lower(), float(found["value"]), found["unit"].lower())
    elif verb == "add" and (found := match(_ADD, rest)):
        width, depth, height = map(float, re.findall(_NUMBER, found["size"]))
        place = float(found["x"]), float(found["y"])
        yield Add(restore(found["name"]), place, (width, depth, height), float(found["above"] or 0))


def _spell(correction: Correction, show: Callable[[str], str]) -> tuple[str, str]:
    """Return the verb and the rest of the line. `show` writes a name."""

    def digits(*values: float) -> str:
        return ", ".join(np.format_float_positional(value, trim="-") for value in values)

    def at(name: str, place: tuple[float, float] | None) -> str:
        if place is None:
            return show(name)
        x, y = (np.format_float_positional(value + 0.0, min_digits=2) for value in place)  # Adding 0 unsigns -0.
        return f"{show(name)} at {x}, {y}"

    if isinstance(correction, Add):
        above = f" above {digits(correction.above)}" if correction.above else ""
        return "add", f"{at(correction.name, correction.place)} size {digits(*correction.size)}{above}"
    target = at(correction.target.name, correction.target.place)
    match correction:
        case Rename(name=name):
            return "rename", f"{target} to {show(name)}"
        case Nickname(name=name):
            return "nickname", f"{target} as {show(name)}"
        case SetSize(side=side, value=value, unit=unit):
            return "set", f"{target} {side} to {digits(value)} {unit}"
        case Remove():
            return "remove", target


def _quote(name: str) -> str:
    """Return a name as a JSON string that fits on one line, with its letters left readable."""
    escaped = (json.dumps(letter, ensure_ascii=not letter.isprintable() or letter in "“”")[1:-1] for letter in name)
    return f'"{"".join(escaped)}"'
