"""A user's corrections, which lie on top of a map. Code passes them as data, and they are kept as lines of text."""

from spatioroute.mapping.corrections.applying import choose_reading, correct_map, fingerprint, pin_target
from spatioroute.mapping.corrections.kinds import Add, Correction, Name, Nickname, Remove, Rename, SetSize, Target
from spatioroute.mapping.corrections.text import USAGE, format_line, parse_line, require_within_limit, target_names

__all__ = [
    "USAGE",
    "Add",
    "Correction",
    "Name",
    "Nickname",
    "Remove",
    "Rename",
    "SetSize",
    "Target",
    "choose_reading",
    "correct_map",
    "fingerprint",
    "format_line",
    "parse_line",
    "pin_target",
    "require_within_limit",
    "target_names",
]
