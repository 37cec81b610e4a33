"""Why a query could not be measured. The wording step has a sentence for each cause."""

from typing import Any, Literal

Reason = Literal["not_spatial", "not_understood", "not_found", "no_position", "ambiguous", "no_map"]


class Unmeasurable(Exception):
    """`cause` names a sentence in wording/causes.toml, and `details` fill it in. A `thing` is a part of the query."""

    def __init__(self, reason: Reason, cause: str, **details: Any) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause, self.details = reason, cause, details
