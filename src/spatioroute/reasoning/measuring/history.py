"""Questions about time, of a live scene. "Now" is its newest frame."""

import numpy as np

from spatioroute.mapping.names import Match, canonical, match
from spatioroute.mapping.object_map import History
from spatioroute.mapping.objects import Object
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.grounding.grounder import Grounder
from spatioroute.reasoning.measuring.bearings import find_landmark
from spatioroute.reasoning.queries import Call, name_of
from spatioroute.reasoning.results import Changes, Sighting, Things


def find_sighting(grounder: Grounder, question: Call) -> Sighting:
    object_map, history, name = grounder.map, _require_history(grounder), name_of(question.args[0])
    if name and (gone := _list_gone(history, name)) and not object_map.matching(name, Match.WIDER):
        found = max(gone, key=lambda own: own.last_seen or 0)
        return Sighting(question=question, seconds=history.now - (found.last_seen or 0), gone=found, settled=True)
    index = max(_list_fitting(grounder, question), key=lambda own: object_map.objects[own].last_seen or 0)
    seconds, landmark = history.now - (object_map.objects[index].last_seen or 0), find_landmark(object_map, index)
    return Sighting(question=question, seconds=seconds, landmark=landmark, objects=(index,), settled=True)


def find_changes(grounder: Grounder, question: Call) -> Changes:
    objects, name = grounder.map.objects, name_of(question.args[0]) if question.args else ""
    gone, asked = _list_gone(_require_history(grounder), name), grounder.map.things
    if name:  # What was never seen cannot be said to have stayed, so that is refused here.
        asked = _list_fitting(grounder, question) if not gone or grounder.map.matching(name, Match.WIDER) else []
    changed = [index for index in asked if objects[index].came_from or objects[index].new]
    changed.sort(key=lambda index: objects[index].came_from is None)
    return Changes(question=question, objects=tuple(changed), gone=tuple(gone), settled=True)


def list_in_view(grounder: Grounder, question: Call) -> Things:
    object_map, now = grounder.map, _require_history(grounder).now
    if not (seen := [index for index in object_map.things if (object_map.objects[index].last_seen or 0) >= now]):
        raise Unmeasurable("not_found", "nothing_in_view")
    return Things(question=question, objects=tuple(seen), settled=True)


def _require_history(grounder: Grounder) -> History:
    if grounder.map.history is None:
        raise Unmeasurable("no_map", "no_past")
    return grounder.map.history


def _list_gone(history: History, name: str) -> list[Object]:
    return [found for found in history.gone if not name or match(canonical(name), found.name) >= Match.WIDER]


def _list_fitting(grounder: Grounder, question: Call) -> list[int]:
    things = grounder.select_definite(question.args[0])
    fits = grounder.viewpoint.mean(things.relative)
    return [things.indices[column] for column in np.flatnonzero(fits > 0.3 * fits.max())]
