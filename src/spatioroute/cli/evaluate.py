"""`eval`, `score` and `report`."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spatioroute.cli.console import note, print_json, print_tables, progress, say
from spatioroute.cli.options import POLICY_NAMES, Force, Json, Options, shared

if TYPE_CHECKING:
    from spatioroute.evals.runs.plan import Plan
    from spatioroute.evals.runs.runner import Tally

log = logging.getLogger(__name__)

DatasetName = Annotated[str, typer.Argument(help="sqa3d, scanqa, vsibench, or a question file (JSON Lines or CSV).")]
Split = Annotated[str | None, typer.Option(help="[default: test; scanqa: val]")]


@shared()
def evaluate(
    options: Options,
    dataset: DatasetName,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    policy: Annotated[
        list[str] | None, typer.Option(help=f"{POLICY_NAMES}. Repeat it to compare.  [default: route-r]")
    ] = None,
    scenes: Annotated[Path | None, typer.Option(help="The folder of scenes, if not --data.")] = None,
    split: Split = None,
    limit: Annotated[int | None, typer.Option(min=1, help="A repeatable sample of this many questions.")] = None,
    available_only: Annotated[
        bool, typer.Option("--available-only", help="Skip missing scenes. The result is marked partial.")
    ] = False,
    hints: Annotated[
        str | None, typer.Option(help="Give common answers from this split or file.  [spatial-prompting: train]")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Spread scenes over this many Ray workers.")] = None,
    ray_address: Annotated[str | None, typer.Option(help="Use this Ray cluster.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run policies on a benchmark or a question file, and score them."""
    from spatioroute import Policy, SpatialAgent
    from spatioroute.evals.benchmarks.datasets import by_scene, load_dataset
    from spatioroute.evals.report.tables import metric_tables
    from spatioroute.evals.runs import runner
    from spatioroute.evals.runs.cluster import on_ray
    from spatioroute.evals.runs.folder import Run
    from spatioroute.evals.runs.plan import make_plan

    changes = {name: options.pop(name) for name in Policy.model_fields if name in options}
    policies = [Policy.named(name, **changes) for name in dict.fromkeys(policy or ["route-r"])]
    data = options.pop("data", None)
    questions = load_dataset(dataset, data, split)
    make_agent = functools.partial(SpatialAgent, data=scenes or data or Path(dataset).parent, **options)
    with progress(), contextlib.ExitStack() as stack:
        agent, cluster = make_agent(), None
        if ray_address or (workers or 1) > 1:
            cluster = stack.enter_context(on_ray(make_agent, workers, ray_address, len(by_scene(questions.items))))
        plan = make_plan(
            agent,
            questions,
            policies,
            data=data,
            hints=hints,
            limit=limit,
            available_only=available_only,
            describe_models=cluster.describe_models if cluster else None,
        )
        note(f"{len(plan.items):,} questions, with {plan.records[0]['model']['name']}")
        metrics = runner.evaluate(agent, plan, out, _meter(plan), cluster.run if cluster else None, force)
    print_json(metrics) if as_json else print_tables(metric_tables(metrics))
    if failing := [name for name in metrics if metrics[name]["failed"]]:
        for name in failing:
            first = next(iter(Run(out / name).failures().values()))
            note(f"Error: {metrics[name]['failed']} questions failed in {name}; run again to retry. First: {first}")
        raise typer.Exit(1)


@shared("data")
def score(
    options: Options,
    dataset: DatasetName,
    predictions: Annotated[Path, typer.Argument(help="JSON or JSON Lines, with question_id and text.")],
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Score any system's predictions. Missing ones count as wrong."""
    from spatioroute.evals.benchmarks.datasets import load_dataset
    from spatioroute.evals.report.tables import metric_tables
    from spatioroute.evals.scoring import metrics as scoring

    questions = load_dataset(dataset, options.get("data"), split)
    with progress():
        metrics = scoring.score(questions.name, questions.items, scoring.read_predictions(predictions, questions.items))
    print_json(metrics) if as_json else print_tables(metric_tables({predictions.stem: metrics}))


def report(
    runs: Annotated[list[Path], typer.Argument(help="Folders that `eval` wrote.")],
    reference: Annotated[
        str | None, typer.Option(help="The run that changes are measured from.  [default: the first]")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write one self-contained page.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compare runs, with 95% intervals and paired tests."""
    from spatioroute.evals.report.comparison import compare, summarise
    from spatioroute.evals.report.tables import report_tables
    from spatioroute.evals.runs.folder import find_runs
    from spatioroute.outputs import Outputs

    found = find_runs(runs)
    outputs = Outputs(force, [file for run in found for file in run.folder.iterdir() if file.suffix != ".html"])
    outputs.check(*filter(None, [html]))
    comparisons = compare(found, reference)
    summaries = [summarise(comparison) for comparison in comparisons]
    tables = (table for summary in summaries for table in report_tables(summary))
    if as_json:
        print_json(summaries)
    elif markdown:
        say("\n\n".join(table.markdown() for table in tables))
    else:
        print_tables(tables)
    if html:
        from spatioroute.evals.report.page import render_page

        with progress():
            outputs.write({html: render_page(comparisons, summaries).encode(errors="replace")})
        note(f"Wrote {html}")


def _meter(plan: "Plan") -> Callable[[Sequence["Tally"]], None]:
    """Shows the share done, the time left and each policy's accuracy so far."""
    total = len(plan.items) * len(plan.policies)
    start: list[float] = []

    def update(tallies: Sequence["Tally"]) -> None:
        done = sum(len(tally.done) for tally in tallies)
        if not start:
            start.extend((time.monotonic(), done))
        pace = (time.monotonic() - start[0]) / (done - start[1]) if done > start[1] else None
        left = "" if pace is None else f", {timedelta(seconds=round(pace * (total - done)))} left"
        scores = (
            f", {p.name} {100 * t.credit / t.scored:.1f}%"
            for p, t in zip(plan.policies, tallies, strict=True)
            if t.scored
        )
        failed = sum(tally.failed for tally in tallies)
        log.info(
            "%d of %d%s%s%s",
            done,
            total,
            left,
            "".join(scores),
            f", {failed} failed" * bool(failed),
            extra={"heading": True},
        )

    return update
