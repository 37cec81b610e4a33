"""What a map knows of how things look: their mean colour, and whether their footprint is oblong."""

import numpy as np

from spatioroute.fitted import sigmoid
from spatioroute.reasoning import colors
from spatioroute.reasoning.query import Query
from spatioroute.reasoning.rules.verdict import Verdict, pose_for, sentence, the, yes_or_no
from spatioroute.reasoning.settings import SETTINGS
from spatioroute.reasoning.viewpoint import Unmeasurable, Viewpoint

_OBLONG = ("rectangular", "rectangle", "oval")


def color(view: Viewpoint, query: Query) -> Verdict:
    (thing,) = query.things
    chosen, meant = view.meant(thing)
    if (shades := colors.of_objects(view.room, chosen)) is None:
        raise Unmeasurable("not_spatial", "The map does not hold colours.")
    names = query.choices if len(query.choices) > 1 else colors.NAMES
    votes = meant @ np.column_stack([colors.share(shades, name) for name in names])
    totals = view.mean(votes) / view.mean(votes).sum()
    best, which = int(totals.argmax()), chosen[int(view.mean(meant).argmax())]
    said = f"{the(view.room, which, thing)} {names[best]}"
    if query.polar:
        by_pose = meant @ colors.share(shades, query.choices[0]) / votes.max(axis=1)
        return yes_or_no(float(view.mean(by_pose**2)), view, by_pose.clip(0, 1), (said, said), [which])
    return Verdict(names[best], float(totals[best]), sentence(said), [which], pose_for(view, votes[:, best]))


def shape(view: Viewpoint, query: Query) -> Verdict:
    """A box cannot tell round from square, so those share what is not oblong."""
    (thing,), room = query.things, view.room
    chosen, meant = view.meant(thing)
    sides = np.sort((room.high - room.low)[chosen] + 0.01, axis=1)
    footprint = np.sort((room.high - room.low)[chosen, :2] + 0.01, axis=1)
    face = np.where(footprint[:, :1] < 0.2, sides[:, 1:], footprint)  # A mirror's shape is that of its face.
    oblong = float(view.mean(meant @ sigmoid((face[:, 1] / face[:, 0] - SETTINGS.oblong) / 0.08)))
    names = query.choices if len(query.choices) > 1 else ("rectangular", "round", "square")
    groups = [name in _OBLONG for name in names]
    odds = np.array([(oblong if long else 1 - oblong) / groups.count(long) + 1e-3 for long in groups])
    best, which = int(odds.argmax()), chosen[int(view.mean(meant).argmax())]
    if query.polar:
        raise Unmeasurable("not_spatial", "A box does not show that.")
    return Verdict(
        names[best],
        float(odds[best] / odds.sum()),
        sentence(f"{the(room, which, thing)} {names[best]}"),
        [which],
        pose_for(view),
    )
