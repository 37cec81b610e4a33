"""One spelling for each number and length, for a user's own questions. No published benchmark scores this way."""

import re
from decimal import Decimal

from spatioroute.language.words import NUMBER, value_of

# Each unit's spellings, the unit that it is converted to, and the factor.
_UNITS = {
    "m|met(?:er|re)s?": ("m", "1"),
    "cm|centimet(?:er|re)s?": ("m", "0.01"),
    "mm|millimet(?:er|re)s?": ("m", "0.001"),
    "ft|foot|feet": ("ft", "1"),
    "inch|inches": ("inches", "1"),
    "°|deg|degrees?": ("degrees", "1"),
}
_QUANTITY = re.compile(
    rf"(?<![\w.])(?:(?P<decimal>(?:\d+(?:,\d{{3}})*)?\.\d+)|(?P<whole>{NUMBER}))"
    rf"(?: ?(?P<unit>{'|'.join(_UNITS)}))?(?!\w|\.\d)"
)


def normalize_quantities(text: str) -> str:
    """Return the text in lower case, with "0.80m", ".8 metres" and "80 cm" all written as "0.8 m"."""
    return _QUANTITY.sub(_spell, text.lower())


def _spell(quantity: re.Match[str]) -> str:
    value = Decimal(quantity["decimal"].replace(",", "") if quantity["decimal"] else value_of(quantity["whole"]))
    unit, factor = next((to for names, to in _UNITS.items() if re.fullmatch(names, quantity["unit"] or "")), ("", "1"))
    return f"{(value * Decimal(factor)).normalize():f} {unit}".rstrip()
