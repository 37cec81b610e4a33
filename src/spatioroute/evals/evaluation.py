"""`evaluate`: what the `eval` command does."""

import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.evals.benchmarks.datasets import by_scene, load_dataset
from spatioroute.evals.runs.cluster import on_ray
from spatioroute.evals.runs.plan import Plan, make_plan
from spatioroute.evals.runs.runner import Tally, run_plan
from spatioroute.graph.policy import Policy

log = logging.getLogger(__name__)


def evaluate(
    dataset: str | Path,
    policies: Sequence[str | Policy] | str | Policy = "route-r",
    *,
    out: str | Path,
    data: str | Path | None = None,
    scenes: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    available_only: bool = False,
    hints: str | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    force: bool = False,
    **options: Any,
) -> dict[str, dict[str, Any]]:
    """Runs or resumes each policy in `out/<its name>/`, and returns their metrics by name.

    `dataset` is a benchmark's name or a question file. The rest are `eval`'s options, and `SpatialAgent`'s keywords.
    """
    changes = {name: options.pop(name) for name in Policy.model_fields if name in options and name != "prompts"}
    listed = [policies] if isinstance(policies, str | Policy) else policies
    chosen = [Policy.of(policy, **changes) for policy in listed]
    # A benchmark gives nothing for "unknown", and no answer may change the map that the next one is given.
    chosen = [policy.changed(guess=policy.geometry, edits=not policy.planning) for policy in chosen]
    data = Path(data) if data else None
    questions = load_dataset(str(dataset), data, split)
    make_agent = partial(
        SpatialAgent,
        "agent" if any(own.planning for own in chosen) else None,
        data=scenes or data or Path(dataset).parent,
        **options,
    )
    agent, cluster = make_agent(), None
    with contextlib.ExitStack() as stack:
        if ray_address or (workers or 1) > 1:
            cluster = stack.enter_context(on_ray(make_agent, workers, ray_address, len(by_scene(questions.items))))
        if agent.models.has("judge"):
            agent.models.chat("judge")  # A judge that cannot be set up is refused before any work is done.
        planning = partial(make_plan, data=data, hints=hints, limit=limit, available_only=available_only)
        plan = planning(agent, questions, chosen, describe_models=cluster.describe_models if cluster else None)
        count, model = len(plan.dataset.items), (plan.records[0]["planner"] or plan.records[0]["model"])["name"]
        covered = len(by_scene(plan.dataset.items))
        log.info(
            "%s questions on %d scene%s, with %s",
            f"{count:,}",
            covered,
            "s" * (covered > 1),
            model,
            extra={"keep": True},
        )
        return run_plan(agent, plan, Path(out), _meter(plan), cluster.run if cluster else None, force)


def _meter(plan: Plan) -> Callable[[Sequence[Tally]], None]:
    """Logs the share done, the time left and each policy's accuracy so far."""
    total = len(plan.dataset.items) * len(plan.policies)
    start: list[float] = []

    def update(tallies: Sequence[Tally]) -> None:
        done = sum(len(tally.done) for tally in tallies)
        if not start:
            start.extend((time.monotonic(), done))
        parts = [f"{done} of {total}"]
        if done > start[1]:
            pace = (time.monotonic() - start[0]) / (done - start[1])
            parts.append(f"{timedelta(seconds=round(pace * (total - done)))} left")
        scored = [(policy, tally) for policy, tally in zip(plan.policies, tallies, strict=True) if tally.scored]
        parts += [f"{policy.name} {100 * tally.credit / tally.scored:.1f}%" for policy, tally in scored]
        if failed := sum(tally.failed for tally in tallies):
            parts.append(f"{failed} failed")
        log.info("%s", ", ".join(parts), extra={"heading": True})

    return update
