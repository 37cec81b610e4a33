"""Ask questions about a room from a video of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spatioroute.agents.spatial import SpatialAgent
    from spatioroute.cache import Cache
    from spatioroute.errors import SpatioRouteError
    from spatioroute.evals.evaluation import evaluate
    from spatioroute.graph.policy import Policy
    from spatioroute.graph.state import Answer, Failure, Question
    from spatioroute.live.scene import LiveScene
    from spatioroute.mapping import MapperConfig
    from spatioroute.reasoning.config import SolverConfig
    from spatioroute.scenes.scene import Scene

__all__ = [
    "Answer",
    "Cache",
    "Failure",
    "LiveScene",
    "MapperConfig",
    "Policy",
    "Question",
    "Scene",
    "SolverConfig",
    "SpatialAgent",
    "SpatioRouteError",
    "evaluate",
]

_HOMES = {
    "Answer": "graph.state",
    "Cache": "cache",
    "Failure": "graph.state",
    "LiveScene": "live.scene",
    "MapperConfig": "mapping",
    "SolverConfig": "reasoning.config",
    "Policy": "graph.policy",
    "Question": "graph.state",
    "Scene": "scenes.scene",
    "SpatialAgent": "agents.spatial",
    "SpatioRouteError": "errors",
    "evaluate": "evals.evaluation",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for LangGraph.
    if name not in _HOMES:
        raise AttributeError(f"module 'spatioroute' has no attribute {name!r}")
    return getattr(import_module(f"spatioroute.{_HOMES[name]}"), name)
