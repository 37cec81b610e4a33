"""What the viewer and the report share: their style, and their drawing of a room."""

from importlib.resources import files
from typing import Any

from spatioroute.mapping.objects import Object


def shared(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def drawn(found: Object, label: str) -> dict[str, Any]:
    """An object, as room.js takes it."""
    return {"label": label, "outline": found.outline.round(2).tolist()}
