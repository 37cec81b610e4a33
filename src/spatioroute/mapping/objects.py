"""One object on a map, and the flat record in which it is stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, computed_field, model_validator

from spatioroute.geometry import Floats
from spatioroute.geometry.boxes import Box, Triple, triple, yaw_axes
from spatioroute.mapping.names import Match, canonical, match

LEAST_FIT = 0.12  # A name that fits an object less well is not kept.
_ROUNDING = 0.015  # Metres by which a stored record's bounds may differ from its size.
# A score, and the probability that an object with that score is really there.
_SUPPLIED_SCORES = (0, 0.4, 0.8, 1), (0, 0.3, 0.92, 1)
_UNSIZED_DETECTIONS = (0.2, 0.35, 0.5), (0.3, 0.8, 1)  # Maps that 0.1.0 wrote have frames, no sizes and low scores.


class _StoredBox(BaseModel):
    """The keys that give a box in a map's file."""

    model_config = ConfigDict(allow_inf_nan=False)

    min: Triple
    max: Triple
    size: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] | None = None
    yaw: float = 0

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("min must not exceed max")
        return self

    def to_box(self) -> Box:
        """Return the oriented box. Where the bounds reach further back than `size`, so does the box."""
        bounds = Box.between(self.min, self.max)
        if self.size is None:
            return bounds
        size, reach = np.array(self.size), np.abs(yaw_axes(self.yaw))
        depth = int(size[:2].argmin())
        spare = bounds.size[:2] - size[:2] @ reach
        along = int(reach[depth].argmax())
        if spare[along] > _ROUNDING:
            size[depth] += spare[along] / reach[depth, along]
        return Box(bounds.centre, triple(size), self.yaw)


class Object(BaseModel):
    """A named box. It is stored as a flat record, whose `min`, `max`, `size` and `yaw` are derived from the box."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=200)
    # Each is given with how likely it is to be right, as a share of how likely `name` is. The likeliest comes first.
    other_names: tuple[tuple[str, float], ...] = ()
    box: Box = Field(exclude=True)
    # A thing against a wall shows only its front, so its box may be deeper than what was seen of it.
    seen_size: Triple | None = Field(None, exclude=True)
    confidence: float = 1
    probability: float | None = Field(None, exclude=True)  # That it is there, where `confidence` is known to mislead.
    rgb: Triple | None = None  # Its mean colour, from 0 to 255.
    look: bytes = Field(b"", exclude=True, repr=False)  # The matcher's 16-bit vector, if that has checked it.
    frames: tuple[int, ...] = ()  # The frames that saw it, best first.
    id: str | None = None  # Such as "chair 2". The mapper gives it.
    requested: bool = Field(False, exclude=True)  # It is on the map only because its name was asked for.
    nicknames: tuple[str, ...] = ()
    storey: int = 0  # Storeys are numbered upward.
    partial: bool = False  # Only a part of it was seen.
    bare: bool = False  # Its top was seen to have nothing on it.
    facing: float | None = None  # For a seat, the degrees in which its open side lies.
    estimated: bool = False  # The scale of its map is only an estimate.
    swept: bool = False  # Its depth comes from comparing pictures, and is rougher than a sensor's.
    stretch: float = Field(1, gt=0)  # The factor by which its map was rescaled from the cameras of its frames.
    polygon: tuple[tuple[float, float], ...] = ()  # The outline of a floor that is no rectangle.
    # These three are set in a live scene.
    last_seen: float | None = None  # The time of the last frame that showed it.
    came_from: tuple[float, float] | None = None  # Where it stood before it was moved.
    new: bool = False  # Its place was seen empty before.

    @model_validator(mode="before")
    @classmethod
    def _read_record(cls, given: Any) -> Any:
        if not isinstance(given, dict) or isinstance(given.get("box"), Box):
            return given
        stored = _StoredBox.model_validate(given)
        return given | {"box": stored.to_box(), "seen_size": stored.size}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def min(self) -> Triple:
        return self.box.bounds[0]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def max(self) -> Triple:
        return self.box.bounds[1]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def size(self) -> Triple | None:
        return self.seen_size or (self.box.size if self.box.yaw else None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def yaw(self) -> float:
        return self.box.yaw

    @property
    def chance(self) -> float:
        """The probability that it is really there."""
        if self.probability is not None and self.confidence < 1:
            return self.probability
        if self.frames and self.seen_size:  # The mapper's confidence is calibrated already.
            return self.confidence
        return float(np.interp(self.confidence, *(_UNSIZED_DETECTIONS if self.frames else _SUPPLIED_SCORES)))

    @property
    def sides(self) -> Floats:
        """The (3,) metres that were seen of it, along its own axes."""
        return np.array(self.seen_size or self.box.size)

    @property
    def centre(self) -> Floats:
        """The (2,) centre of its footprint."""
        return np.array(self.box.centre[:2])

    @property
    def outline(self) -> Floats:
        """The (4, 2) corners of its footprint, in turn."""
        return self.box.outline

    def rate_name(self, asked: str) -> float:
        """Return how well a canonical name fits it: 1 for its own name or a wider one, and less for its others."""
        names = ((canonical(self.name), 1.0), *self.other_names)
        return max((fit for name, fit in names if match(asked, name) >= Match.NARROWER), default=0.0)

    def also_named(self, name: str, fit: float) -> "Object":
        if fit < max(LEAST_FIT, self.rate_name(name)):
            return self
        names = sorted((dict(self.other_names) | {name: round(fit, 2)}).items(), key=lambda pair: -pair[1])
        return self.model_copy(update={"other_names": tuple(names)})

    def scaled(self, factor: float, estimated: bool) -> "Object":
        """Return it with all lengths multiplied. `estimated` says whether the new scale is still an estimate."""
        changes = {
            "box": self.box.scaled(factor),
            "seen_size": self.seen_size and triple(self.sides * factor),
            "polygon": tuple((factor * x, factor * y) for x, y in self.polygon),
            "stretch": self.stretch * factor,
            "estimated": estimated,
        }
        return self.model_copy(update=changes)


def numbered(objects: Sequence[Object], taken: Iterable[str] = ()) -> list[Object]:
    """Return the objects, where each that had no id has the next free one of its name."""
    used, result = {*taken, *(found.id for found in objects)}, []
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    for found in objects:
        free = (own for number in numbers[found.name] if (own := f"{found.name} {number}") not in used)
        result.append(found if found.id else found.model_copy(update={"id": next(free)}))
    return result
