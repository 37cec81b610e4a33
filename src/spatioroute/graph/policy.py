"""A policy says which nodes the graph has, and what they are given."""

import logging
import os
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.graph.state import Question
from spatioroute.mapping.keyframes.selection import Selection
from spatioroute.prompts.wording import Prompts
from spatioroute.scenes.scene import Scene

log = logging.getLogger(__name__)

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
    "agent": {"planning": True},
    "blind": {"frames": 0},
}
NAMES = tuple(_NAMED)


class Policy(Selection):
    """The defaults are `route-r`'s. `Policy.named` gives the others. docs/policies.md describes the hooks."""

    name: str = Field("custom", pattern=r"^\w[\w .+=,()-]{0,99}$")  # It names a run's folder.
    version: str | int | float | None = None  # Change it when a hook changes in a way that its source does not show.
    routing: Literal["fixed", "rule", "synthesize"] | Callable[[Question], str] = "rule"
    classifier: Callable[[Question], str] | None = None  # Gives the type that `rule` routes by.
    frames_for: Callable[[Question, Scene], Iterable[int]] | None = None  # Chooses the frames for one question.
    after: dict[str, Callable[..., Any]] = Field(default_factory=dict)  # Extra nodes, by the node that they follow.
    prompts: dict[str, Any] = Field(default_factory=dict)  # Wording for this policy alone.
    situation: bool = True
    reflect: bool = False  # Think it Twice.
    long: bool = False  # Full sentences, not a word or phrase.
    geometry: bool = False  # Measure what the object map can settle.
    guess: bool = False  # Where it cannot, give a marked guess in place of "unknown".
    clarify: bool = False  # In a graph with a checkpointer, interrupt to ask "which one?" or "where are you?".
    planning: bool = False  # A tool-calling model answers, in place of all the rest.
    max_steps: int = Field(12, ge=1, le=200)  # The most calls to the planner.
    edits: bool = True  # The tools may change the map.
    preamble: bool = False
    role: str = Field("", max_length=2000)  # Such as "You are a home assistant."
    annotation: bool = False  # Tells the model not to mention the frames in a long answer.
    hints: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # Common answers, by question type.

    @field_validator("prompts", mode="before")
    @classmethod
    def _known_wording(cls, given: Any) -> Any:
        return Prompts.model_validate(given).model_dump(exclude_unset=True)

    @property
    def needs_scene(self) -> bool:
        return bool(self.frames or self.uses_map)

    @property
    def uses_map(self) -> bool:
        return self.geometry or self.planning

    @classmethod
    def named(cls, name: str, /, **changes: Any) -> "Policy":
        """A built-in policy, or MODULE:NAME for one that is importable from the current folder."""
        if ":" in name:
            return _imported(*name.rsplit(":", 1)).changed(**changes)
        if name not in _NAMED:
            raise SpatioRouteError(f"Unknown policy {name!r}. The policies are: {', '.join(NAMES)}, or MODULE:NAME.")
        return cls(name=name, **_NAMED[name]).changed(**changes)

    @classmethod
    def of(cls, policy: "str | Policy", /, **changes: Any) -> "Policy":
        return policy.changed(**changes) if isinstance(policy, Policy) else cls.named(policy, **changes)

    def changed(self, **changes: Any) -> Self:
        if self.frames == 0:  # A blind policy stays blind when frames are set for several policies at once.
            changes.pop("frames", None)
        for key in changes:
            if callable(getattr(self, key, None)) and not callable(changes[key]):
                log.warning("%s=%r replaces the function that the policy %s has for it.", key, changes[key], self.name)
        try:
            return self.model_validate(dict(self) | changes)
        except ValidationError as error:
            raise SpatioRouteError(explain(error)) from error


def _imported(module: str, name: str) -> Policy:
    if os.getcwd() not in sys.path:  # noqa: PTH109
        sys.path.insert(0, os.getcwd())  # noqa: PTH109
    try:
        policy = getattr(import_module(module.removesuffix(".py").replace("/", ".").lstrip(".")), name)
    except Exception as error:
        raise SpatioRouteError(f"Cannot import {module}:{name}: {type(error).__name__}: {error}") from error
    if not isinstance(policy, Policy):
        raise SpatioRouteError(f"{module}:{name} is a {type(policy).__name__}, not a Policy.")
    return policy if "name" in policy.model_fields_set else policy.changed(name=name)
