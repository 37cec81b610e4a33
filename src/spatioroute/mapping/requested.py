"""Names beyond the usual ones, which are looked for on request: by the detector, and in the objects' looks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.names import ROOM_WORDS, STRUCTURE, VOCABULARY, Match, canonical, match
from spatioroute.mapping.objects import LEAST_FIT, Object
from spatioroute.mapping.priors import list_checked_names
from spatioroute.models.vision.detector import Detector
from spatioroute.models.vision.matcher import Matcher

_PADDING = 0.03  # Metres.
# The log odds by which a new name must describe an object better than the best usual name does, to be even with it:
# if it is a kind of the object's own name, and if not.
_IF_AKIN, _IF_NOT = 0.5, 2.0


@dataclass(frozen=True)
class Request:
    """What a question needs of a map. All names are canonical."""

    mentioned: frozenset[str] = frozenset()
    find: frozenset[str] = frozenset()  # The detector looks for these, though it may not tell them from others.
    only: bool = False  # The answer rests on the mentioned things alone.

    @classmethod
    def of(cls, mentioned: Iterable[str] = (), find: Iterable[str] = (), only: bool = False) -> "Request":
        return cls(frozenset(map(canonical, mentioned)), frozenset(map(canonical, find)), only)

    @property
    def unusual(self) -> tuple[str, ...]:
        """The names that the matcher does not compare unasked."""
        return tuple(sorted((self.mentioned | self.find) - {*list_checked_names(), *STRUCTURE, *ROOM_WORDS}))

    def further_names(self, detector: Detector) -> tuple[str, ...]:
        """Return those that a detector can look for, and does not unasked."""
        wanted = self.find | set(filter(_is_plain, self.mentioned))
        return tuple(sorted(wanted - VOCABULARY)) if detector.labels is None else ()


def _is_plain(name: str) -> bool:
    """A detector that is asked for a "wooden chair" finds every chair, and one asked for a "seat" adds nothing."""
    related = any(match(name, sought) >= Match.WIDER for sought in VOCABULARY)
    return len(name.split()) <= 2 and name not in {*STRUCTURE, *ROOM_WORDS} and not related


def list_sought(detector: Detector, further: Iterable[str], checked: bool) -> set[str]:
    """Return the names that a map was searched for. The matcher tells apart the kinds of what the detector finds."""
    if detector.labels is not None:
        return set(map(canonical, detector.labels.values()))
    return {*(list_checked_names() if checked else VOCABULARY), *further}


def join_found(known: Sequence[Object], further: Iterable[Object]) -> list[Object | None]:
    """Return `known` and then `further`. One that repeats an earlier object is None, and gives that its name."""
    joined: list[Object | None] = list(known)
    for found in further:
        twins = (index for index, old in enumerate(joined) if old and _coincide(found, old))
        if (index := next(twins, None)) is not None and (old := joined[index]):
            # Asked for one name alone, a detector pins it on whatever is most like it. Only the matcher can tell.
            fit = min(found.confidence / old.confidence, 1) ** (1 if found.look else 4)
            joined[index] = old.also_named(found.name, fit)
        joined.append(found if index is None else None)
    return joined


def name_by_look(objects: Sequence[Object], names: Sequence[str], matcher: Matcher) -> list[Object]:
    """Return the objects, where each also goes by those of the names that describe its look well."""
    named, checked = list(objects), [index for index, found in enumerate(objects) if found.look]
    if not (checked and names):
        return named
    looks = np.array([np.frombuffer(objects[index].look, np.float16) for index in checked], np.float32)
    usual = matcher.score(looks, list_checked_names()).max(axis=1)
    for name in names:
        for index, lead in zip(checked, matcher.score(looks, [name])[:, 0] - usual, strict=True):
            akin = match(name, objects[index].name) >= Match.WIDER
            if (fit := float(sigmoid(lead - (_IF_AKIN if akin else _IF_NOT)))) >= LEAST_FIT * (1 if akin else 2):
                named[index] = named[index].also_named(name, fit)
    return named


def _coincide(first: Object, second: Object) -> bool:
    """A thing on a table lies in the table's box, but is not the table."""
    iou, inside = Boxes.of([first.box]).padded(_PADDING).overlaps(Boxes.of([second.box]).padded(_PADDING))
    return bool(iou[0, 0] > 0.4 or (iou[0, 0] > 0.15 and inside[0, 0] > 0.6))
