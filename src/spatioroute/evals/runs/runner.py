"""Runs a plan through `SpatialAgent.batch`, scene by scene, writing as it goes."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from spatioroute.agents.spatial import GROUP, SpatialAgent
from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.benchmark import Benchmark
from spatioroute.evals.benchmarks.datasets import by_scene
from spatioroute.evals.item import Item
from spatioroute.evals.judging import Judge
from spatioroute.evals.metrics import score
from spatioroute.evals.runs.folder import Run
from spatioroute.evals.runs.plan import Plan
from spatioroute.evals.scoring.prose import read_answer
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Answer, Failure
from spatioroute.models.chat import LocalChatModel
from spatioroute.outputs import Outputs
from spatioroute.prompts.extract import short_answer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """One policy on one group of a scene's questions."""

    policy: int
    items: list[Item]
    benchmark: Benchmark


@dataclass
class Tally:
    done: set[str]
    scored: int = 0
    credit: float = 0
    failed: int = 0


Result = tuple[Task, list[Answer | Failure]]
Executor = Callable[[Sequence[Policy], list[list[Task]]], Iterable[Result]]  # Takes each scene's tasks.


def run_plan(
    agent: SpatialAgent,
    plan: Plan,
    out: Path,
    on_progress: Callable[[Sequence[Tally]], None] = lambda _: None,
    execute: Executor | None = None,
    force: bool = False,
) -> dict[str, dict[str, Any]]:
    """Starts or resumes `out/<policy>/`, and returns each policy's metrics."""
    runs = [Run(out / policy.name, Outputs(force, [plan.dataset.file])) for policy in plan.policies]
    with contextlib.ExitStack() as locks:
        for run, record in zip(runs, plan.records, strict=True):
            locks.enter_context(run.locked())
            run.check(record, plan.dataset.items)
        tallies = [_resume(run, record, plan) for run, record in zip(runs, plan.records, strict=True)]
        scenes = _tasks(plan, tallies, whole=isinstance(agent.models.chat("model"), LocalChatModel))
        on_progress(tallies)
        for task, outcomes in (execute or partial(run_here, agent))(plan.policies, scenes):
            _write(
                runs[task.policy], tallies[task.policy], plan.dataset.benchmark, zip(task.items, outcomes, strict=True)
            )
            on_progress(tallies)
        judge = Judge(agent.models) if agent.models.has("judge") else None
        return {run.folder.name: _finish(run, plan, judge) for run in runs}


def run_here(agent: SpatialAgent, policies: Sequence[Policy], scenes: list[list[Task]]) -> Iterator[Result]:
    """All policies take a scene in turn, so that they share its encoding. Meanwhile the next scene is decoded."""
    agents = [agent.with_policy(policy) for policy in policies]
    with ThreadPoolExecutor(1) as decoder:
        for number, tasks in enumerate(scenes):
            for following, *_ in scenes[number + 1 : number + 2]:
                decoder.submit(_prefetch, agents[following.policy], following.items[0].scene)
            for task in tasks:
                asked = (task.benchmark.asking(item, policies[task.policy].uses_map) for item in task.items)
                outcomes = agents[task.policy].batch(asked)
                yield task, list(map(_read_prose, task.items, outcomes)) if policies[task.policy].long else outcomes


def _read_prose(item: Item, outcome: Answer | Failure) -> Answer | Failure:
    """Return the outcome with the short answer that its sentences state, unless a hook has set another."""
    if isinstance(outcome, Failure) or outcome.source != "vlm":
        return outcome
    reply = outcome.question, outcome.text, item.options
    untouched = outcome.answer == short_answer(*reply)
    return outcome.model_copy(update={"answer": read_answer(*reply)}) if untouched else outcome


def _prefetch(agent: SpatialAgent, scene: str) -> None:
    """A fault is left for the scene's questions to meet."""
    if (
        agent.policy.frames
        and agent.policy.select == "uniform"
        and not (agent.policy.uses_map or agent.policy.frames_for)
    ):
        with contextlib.suppress(SpatioRouteError, OSError):
            agent.rooms.get(scene).keyframes(agent.policy)


def _resume(run: Run, record: dict[str, Any], plan: Plan) -> Tally:
    run.begin(record, plan.dataset.items)
    predictions = run.predictions()
    if predictions:
        log.info("%s: reusing %s answers.", run.folder, f"{len(predictions):,}", extra={"keep": True})
    scored = [item for item in plan.dataset.items if item.answers and item.key in predictions]
    return Tally(
        set(predictions), len(scored), sum(plan.dataset.benchmark.credit(i, predictions[i.key]) for i in scored)
    )


def _tasks(plan: Plan, tallies: Sequence[Tally], whole: bool) -> list[list[Task]]:
    """With `whole`, a part-done group is asked again in full: bf16 rounding depends on what shares a batch."""
    scenes = []
    for items in by_scene(plan.dataset.items).values():
        tasks = []
        for policy, tally in enumerate(tallies):
            for group in (items[start : start + GROUP] for start in range(0, len(items), GROUP)):
                if left := [item for item in group if item.key not in tally.done]:
                    tasks.append(
                        Task(
                            policy,
                            group if whole and not plan.policies[policy].planning else left,
                            plan.dataset.benchmark,
                        )
                    )
        scenes.append(tasks)
    return [tasks for tasks in scenes if tasks]


def _write(run: Run, tally: Tally, benchmark: Benchmark, results: Iterable[tuple[Item, Answer | Failure]]) -> None:
    predictions: list[dict[str, Any]] = []
    failures: list[dict[str, Any]] = []
    for item, outcome in results:
        if item.key not in tally.done:
            row = {"question_id": item.question_id, **outcome.model_dump(mode="json")}
            failed = isinstance(outcome, Failure)
            (failures if failed else predictions).append(row)
            tally.done.add(item.key)
            tally.failed += failed
            tally.scored += bool(item.answers)
            tally.credit += benchmark.credit(item, None if failed else row)
    run.append(predictions, failures)


def _finish(run: Run, plan: Plan, judge: Judge | None) -> dict[str, Any]:
    record, benchmark, items = run.record, plan.dataset.benchmark, plan.dataset.items
    if judge:  # Another judge's marks are kept, but are not used.
        marked = run.predictions()
        if run.judge() != judge.description:
            marked = {key: {name: said[name] for name in said.keys() - {"mark"}} for key, said in marked.items()}
        for rows in judge.mark_all(benchmark, items, marked):
            run.record_marks(judge.description, rows)
    metrics = score(benchmark, items, run.predictions(), len(run.failures()), run.judge())
    metrics |= {"partial": record["dataset"]["partial"], "hints": record["hints"]}
    run.finish(metrics)
    return metrics
