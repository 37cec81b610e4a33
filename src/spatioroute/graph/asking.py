"""Sets a query up on a scene: which map, which storey, and where the asker is. The graph and the tools share it."""

from collections.abc import Sequence
from typing import Any

from spatioroute.language.situation import build_situation
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.placing.stance import Situation, list_told
from spatioroute.reasoning.queries import Call, Query, conditions_of, name_of, names_in, op_of, walk
from spatioroute.store.asker import locate_asker
from spatioroute.store.opened import OpenScene

# These bring in objects that the query does not name: as landmarks, as obstacles, or as the signs of a room.
_ABOUT_OTHERS = {
    *("where", "route", "walk", "obstacle", "clear", "blocks", "fits", "changes", "moved", "in_view", "last_seen"),
    *("room", "in_room", "same_room", "room_of", "room_type", "corner", "centre"),
}


def prepare_evaluator(
    opened: OpenScene,
    config: SolverConfig,
    queries: Sequence[Query],
    pose: Any = None,
    stance: tuple[Call, ...] = (),
    situation: str = "",
) -> Evaluator:
    """Return the evaluator for some queries, on a map in which their things have been looked for.

    Args:
        opened: The scene.
        config: The evaluator's parameters.
        queries: What is asked. Where the first puts the asker comes before a pose, which comes before the situation.
        pose: The asker's pose, in any form. In a live scene, it defaults to the newest camera.
        stance: What the situation states outright.
        situation: The situation's own words.
    """
    own = queries[0].stance if queries else ()
    said = build_situation(stance, situation) if pose is None else Situation()
    supposed = build_situation(own)
    names = [*(name for query in queries for name in names_in(*query.statements)), *(clue.name for clue in said.clues)]
    names += [f"{own.texts[0]} {name}" for query in queries for name, own in _list_descriptions(query)]
    only = bool(names) and all(map(_rests_on_names, queries)) and not any(own.op == "stand_in" for own in stance)
    object_map, known = locate_asker(opened, opened.map(names, only=only), pose)
    if supposed.locates or supposed.find_room(object_map):
        return Evaluator(_choose_storey(object_map, supposed), supposed, (), config)
    moves = list_told(own)
    in_room = len(object_map.storeys) < 2 and bool(said.find_room(object_map))
    if known is not None and not (said.locates or in_room):  # "I am facing the TV" turns a robot where it stands.
        return Evaluator(object_map, known, [*list_told(said.stance), *moves], config)
    return Evaluator(_choose_storey(object_map, said), said if said.clues or in_room else None, moves, config)


def _list_descriptions(query: Query) -> list[tuple[str, Call]]:
    """Return each name with the words that describe it. The matcher can compare the two together with a look."""
    things = [node for node in walk(*query.statements) if name_of(node)]
    return [(name_of(node), own) for node in things for own in conditions_of(node) if own.op == "described"]


def _rests_on_names(query: Query) -> bool:
    """Return whether a query is about the things that it names, and about no others."""
    nameless = any(op_of(node) == "objects" and not name_of(node) for node in walk(*query.statements))
    asks_where = any(op_of(question) in ("", "objects") for question in query.questions)
    return not (nameless or asks_where or query.operators & _ABOUT_OTHERS)


def _choose_storey(object_map: ObjectMap, situation: Situation) -> ObjectMap:
    """Return the storey that has the most of what a situation names."""
    if len(object_map.storeys) < 2 or not situation.clues:
        return object_map
    found = [sum(bool(storey.named(clue.name)) for clue in situation.clues) for storey in object_map.storey_maps]
    if found.count(max(found)) > 1:
        raise Unmeasurable("no_position", "which_storey")
    return object_map.storey_maps[found.index(max(found))]
