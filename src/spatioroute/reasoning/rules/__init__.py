"""One rule for each kind of query. Each gives the likeliest answer over the poses where the asker may stand."""

from collections.abc import Callable

from spatioroute.reasoning.query import Kind, Query
from spatioroute.reasoning.rules import bearings, counts, history, lengths, looks, naming, space, ways
from spatioroute.reasoning.rules.verdict import Verdict
from spatioroute.reasoning.viewpoint import Viewpoint

RULES: dict[Kind, Callable[[Viewpoint, Query], Verdict]] = {
    Kind.DIRECTION: bearings.direction,
    Kind.CLOCK: bearings.clock,
    Kind.WHERE: bearings.where,
    Kind.VISIBLE: bearings.visible,
    Kind.REACH: bearings.reach,
    Kind.CLEAR: ways.clear,
    Kind.ROUTE: ways.route,
    Kind.OBSTACLE: ways.obstacle,
    Kind.AREA: space.area,
    Kind.FIT: space.fit,
    Kind.LAST_SEEN: history.last_seen,
    Kind.MOVED: history.moved,
    Kind.IN_VIEW: history.in_view,
    Kind.DISTANCE: lengths.distance,
    Kind.SIZE: lengths.size,
    Kind.COMPARE: lengths.compare,
    Kind.COUNT: counts.count,
    Kind.PARITY: counts.parity,
    Kind.EXISTS: counts.exists,
    Kind.IDENTIFY: naming.identify,
    Kind.LANDMARK: naming.landmark,
    Kind.POSITION: naming.position,
    Kind.COLOR: looks.color,
    Kind.SHAPE: looks.shape,
}
