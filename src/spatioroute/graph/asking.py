"""Sets a query up on a scene: which map, which storey, and where the asker is. The graph and the tools share it."""

from collections.abc import Sequence
from typing import Any

from spatioroute.language.situation import build_situation
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.placing.stance import Situation, list_told
from spatioroute.reasoning.queries import Call, Query, names_in
from spatioroute.store.asker import locate_asker
from spatioroute.store.opened import OpenScene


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
    own, said = queries[0].stance, build_situation(stance, situation) if pose is None else Situation()
    supposed = build_situation(own)
    names = [*(name for query in queries for name in names_in(*query.statements)), *(clue.name for clue in said.clues)]
    object_map, known = locate_asker(opened, opened.map(names), pose)
    if supposed.locates:
        return Evaluator(_choose_storey(object_map, supposed), supposed, (), config)
    moves = list_told(own)
    if known is not None and not said.locates:  # "I am facing the TV" turns a robot where it stands.
        return Evaluator(object_map, known, [*list_told(said.stance), *moves], config)
    return Evaluator(_choose_storey(object_map, said), said if said.clues else None, moves, config)


def _choose_storey(object_map: ObjectMap, situation: Situation) -> ObjectMap:
    """Return the storey that has the most of what a situation names."""
    if len(object_map.storeys) < 2 or not situation.clues:
        return object_map
    found = [sum(bool(storey.named(clue.name)) for clue in situation.clues) for storey in object_map.storey_maps]
    if found.count(max(found)) > 1:
        raise Unmeasurable("no_position", "which_storey")
    return object_map.storey_maps[found.index(max(found))]
