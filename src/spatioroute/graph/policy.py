"""A policy says which nodes the graph has, and what they are given."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.mapping.keyframes.selection import Selection

_NAMED: dict[str, dict[str, Any]] = {
    "baseline": {"routing": "fixed", "situation": False},
    "situated": {"routing": "fixed"},
    "cot": {"routing": "fixed", "situation": False, "reflect": True},
    "route-r": {},
    "route-l": {"routing": "synthesize"},
    "spatial-prompting": {
        "routing": "fixed",
        "select": "prune",
        "frames": 30,
        "height": 336,
        "preamble": True,
        "poses": True,
        "annotation": True,
    },
    "geometry": {"geometry": True},
    "blind": {"frames": 0},
}
NAMES = tuple(_NAMED)


class Policy(Selection):
    """The defaults are `route-r`'s. `Policy.named` gives the others."""

    name: str = "custom"
    routing: Literal["fixed", "rule", "synthesize"] = "rule"
    situation: bool = True
    reflect: bool = False  # Think it Twice.
    long: bool = False  # Full sentences, not a word or phrase.
    geometry: bool = False  # Measure what the object map can settle.
    height: int | None = Field(None, ge=32, le=2160)  # Of the frames shown.
    preamble: bool = False
    role: str = Field("", max_length=2000)  # Such as "You are a home assistant."
    poses: bool = False
    annotation: bool = False  # Tells the model not to mention the frames in a long answer.
    hints: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # Common answers, by question type.

    @property
    def needs_scene(self) -> bool:
        return bool(self.frames or self.geometry)

    @classmethod
    def named(cls, name: str, **changes: Any) -> Self:
        if name not in _NAMED:
            raise SpatioRouteError(f"Unknown policy {name!r}. The policies are: {', '.join(NAMES)}.")
        return cls(name=name, **_NAMED[name]).changed(**changes)

    def changed(self, **changes: Any) -> Self:
        if self.frames == 0:  # A blind policy stays blind when frames are set for several policies at once.
            changes.pop("frames", None)
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            raise SpatioRouteError(explain(error)) from error
