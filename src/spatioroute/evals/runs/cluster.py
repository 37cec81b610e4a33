"""Spreads an evaluation's scenes over Ray workers. Each holds one model; only the caller writes."""

import contextlib
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.errors import SetupError, require
from spatioroute.evals.runs.plan import models_of
from spatioroute.evals.runs.runner import Result, Task, run_here
from spatioroute.graph.policy import Policy

_RESTARTS = 3


class _Worker:
    def __init__(self, make_agent: Callable[[], SpatialAgent], folder: str) -> None:
        if os.path.isdir(folder):  # noqa: PTH112
            os.chdir(folder)  # Relative paths mean what they mean to the caller,
            sys.path.insert(0, folder)  # and so do the names of a policy's modules.
        self._agent = make_agent()

    def describe_models(self, policies: Sequence[Policy]) -> list[dict[str, Any]]:
        return models_of(self._agent, policies)

    def run(self, policies: Sequence[Policy], tasks: list[Task]) -> list[Result]:
        return list(run_here(self._agent, policies, [tasks]))


class Cluster:
    """Workers that stay up from the planning of a run to its end."""

    def __init__(self, ray: Any, workers: list[Any]) -> None:
        self._ray, self._workers = ray, workers

    def describe_models(self, policies: Sequence[Policy]) -> list[dict[str, Any]]:
        first, *others = self._ray.get([worker.describe_models.remote(policies) for worker in self._workers])
        if other := next((other for other in others if other != first), None):
            raise SetupError(
                f"The workers would not run the same models: {first[0]['model']} and {other[0]['model']}. "
                "Set --model, --device and --precision."
            )
        return list(first)

    def run(self, policies: Sequence[Policy], scenes: list[list[Task]]) -> Iterator[Result]:
        """A worker that dies is restarted, and its scene is run again."""
        pool = self._ray.util.ActorPool(self._workers)
        for results in pool.map_unordered(lambda actor, tasks: actor.run.remote(policies, tasks), scenes):
            yield from results


@contextlib.contextmanager
def on_ray(
    make_agent: Callable[[], SpatialAgent], workers: int | None, address: str | None, scenes: int
) -> Iterator[Cluster]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Despite its name: listen on loopback only.
    ray = require("ray", "ray")
    local = {"include_dashboard": False, "object_store_memory": 2**28} if address is None else {}
    try:
        ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
        count, share = _division(ray, workers, scenes)
        worker = ray.remote(max_restarts=_RESTARTS, max_task_retries=_RESTARTS, **share)(_Worker)
        yield Cluster(ray, [worker.remote(make_agent, os.getcwd()) for _ in range(count)])  # noqa: PTH109
    except (ray.exceptions.RayError, ConnectionError) as error:
        cause = getattr(error, "cause", None) or str(error).strip().rpartition("\n")[2]
        raise SetupError(f"Ray failed: {cause} Finished scenes are saved; run again to resume.") from error
    finally:
        ray.shutdown()


def _division(ray: Any, workers: int | None, scenes: int) -> tuple[int, dict[str, float]]:
    """How many workers, and each one's share. By default: one a GPU, or else one a machine."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    count = min(workers or gpus or len(nodes), scenes)

    def part(whole: float, among: int) -> float:
        return whole // among or whole * 100 // among / 100  # Ray takes whole units, or a fraction of one.

    cpus = part(min(node["CPU"] for node in nodes), -(-count // len(nodes)))
    return count, {"num_cpus": cpus, "num_gpus": part(1, -(-count // gpus)) if gpus else 0}
