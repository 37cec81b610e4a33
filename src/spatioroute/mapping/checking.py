"""Decides whether a question must wait for the matcher to check a map's doubtful objects."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from spatioroute.errors import SetupError
from spatioroute.mapping.names import VOCABULARY
from spatioroute.mapping.object_map import SURE, ObjectMap
from spatioroute.mapping.requested import Request
from spatioroute.models.vision.matcher import Matcher

UNCHECKED = "Doubtful objects were not checked. {}"
_RIVAL = 0.5  # Another object is a rival for a name if that fits it this well.


def choose_map(build: Callable[[Matcher | None], ObjectMap], request: Request, matcher: Matcher | None) -> ObjectMap:
    """Return the checked map, unless the detector alone leaves no doubt of what a request rests on.

    `build` makes the map with the matcher's check, or without it.
    """
    if matcher is None:
        return build(None)
    if request.mentioned | request.find <= VOCABULARY:
        if (unchecked := build(None)).chances.min(initial=1) >= SURE:
            return unchecked
        if request.only and all(_is_settled(unchecked, name) for name in request.mentioned):
            return _drop_doubtful(unchecked)
    try:
        return build(matcher)
    except SetupError as error:
        return build(None).with_notes(UNCHECKED.format(error))


def _is_settled(object_map: ObjectMap, name: str) -> bool:
    """Return whether one object alone may go by a name, and surely does. The check cannot then change its id."""
    rivals = np.flatnonzero(object_map.fits(name) >= _RIVAL)
    return len(rivals) == 1 and object_map.chances[rivals[0]] >= SURE and object_map.names[rivals[0]] == name


@lru_cache(maxsize=8)
def _drop_doubtful(object_map: ObjectMap) -> ObjectMap:
    return object_map.with_objects([found for found in object_map.objects if found.chance >= SURE])
