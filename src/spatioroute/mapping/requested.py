"""Names beyond the usual ones, which are looked for on request."""

from collections.abc import Iterable, Sequence

from spatioroute.geometry.boxes import Boxes
from spatioroute.mapping.names import VOCABULARY, canonical, kinds
from spatioroute.mapping.objects import Object
from spatioroute.models.vision.detector import Detector

_PADDING = 0.03  # Metres.


def further_names(detector: Detector, wanted: Iterable[str]) -> tuple[str, ...]:
    """Those that a detector can look for, and does not unasked."""
    return tuple(sorted(set(map(canonical, wanted)) - VOCABULARY)) if detector.labels is None else ()


def joined(known: Sequence[Object], further: Iterable[Object]) -> list[Object]:
    """Asked for one name alone, a detector pins it on whatever is most like it. And a mug was also found as a cup."""
    new = [f for f in further if not any(old.confidence >= f.confidence and _coincide(f, old) for old in known)]
    return [*(old for old in known if not any(old.name in kinds(f.name) and _coincide(f, old) for f in new)), *new]


def _coincide(first: Object, second: Object) -> bool:
    """A thing on a table lies in the table's box, but is not the table."""
    iou, inside = Boxes.of([first.box]).padded(_PADDING).overlaps(Boxes.of([second.box]).padded(_PADDING))
    return bool(iou[0, 0] > 0.1 and inside[0, 0] > 0.5)
