"""Which of a map's objects a name may mean."""

import re

import numpy as np
from numpy.typing import NDArray

from spatioroute.mapping.names import Match, canonical, singular, unnumbered
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.grounding.rooms import is_room, list_signs


def match_name(object_map: ObjectMap, name: str) -> NDArray[np.intp]:
    """Return how nearly each object goes by a name, as a `Match`. A label such as "chair 2" means that one alone."""
    asked, levels = canonical(name), np.zeros(len(object_map.objects), np.intp)
    if not is_room(object_map, name) and (
        number := re.search(r"\d+$", name.strip()) if unnumbered(name) != name.strip() else None
    ):
        alike = [i for i, own in enumerate(object_map.ids) if own.endswith(f" {number[0]}") and canonical(own) == asked]
        levels[object_map.labelled(name) or alike] = Match.SAME
        return levels
    levels[:] = object_map.levels(name)
    if levels.max(initial=0) >= Match.WIDER:
        return levels
    if is_room(object_map, name):  # A room is where the things that mark it are.
        levels[list_signs(object_map, name)] = Match.NARROWER
    elif words := {singular(word) for word in asked.split()[-1:]}:  # "The tower" may be a computer tower.
        sharing = [index for index, own in enumerate(object_map.names) if words & set(own.split())]
        levels[sharing] = np.maximum(levels[sharing], Match.ALIKE)
    return levels
