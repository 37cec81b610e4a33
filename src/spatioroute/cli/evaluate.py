"""`eval`, `score` and `report`."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from spatioroute.cli.console import note, print_json, print_tables, progress, say
from spatioroute.cli.options import JUDGING, POLICY_NAMES, Force, Json, Options, shared
from spatioroute.errors import SpatioRouteError

DatasetName = Annotated[
    str, typer.Argument(help="sqa3d, scanqa, vsibench, openeqa, beacon3d, or a question file (JSON Lines or CSV).")
]
Split = Annotated[str | None, typer.Option(help="[default: test; scanqa: val]")]


@shared(but=["guess"])
def evaluate(
    options: Options,
    dataset: DatasetName,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    policy: Annotated[
        list[str] | None, typer.Option(help=f"{POLICY_NAMES}. Repeat it to compare.  [default: route-r]")
    ] = None,
    scenes: Annotated[Path | None, typer.Option(help="The folder of scenes, if not --data.")] = None,
    split: Split = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A repeatable sample of whole scenes, cut at this many questions.")
    ] = None,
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
    from spatioroute.evals import evaluation
    from spatioroute.evals.report.tables import metric_tables
    from spatioroute.evals.runs.folder import Run

    options |= {"scenes": scenes, "split": split, "limit": limit, "available_only": available_only, "hints": hints}
    options |= {"workers": workers, "ray_address": ray_address, "force": force}
    with progress():
        metrics = evaluation.evaluate(dataset, list(dict.fromkeys(policy or ["route-r"])), out=out, **options)
    print_json(metrics) if as_json else print_tables(metric_tables(metrics))
    _require_marks(metrics, failed=any(own["failed"] for own in metrics.values()))
    if failing := [name for name in metrics if metrics[name]["failed"]]:
        for name in failing:
            first = next(iter(Run(out / name).failures().values()))
            note(f"Error: {metrics[name]['failed']} questions failed in {name}; run again to retry. First: {first}")
        raise typer.Exit(1)


def _require_marks(runs: dict[str, dict[str, Any]], failed: bool = False) -> None:
    """Name the runs with answers that the judge did not mark, and exit unless other failures are still to be told."""
    unmarked = {name: count for name, metrics in runs.items() if (count := metrics.get("judge", {}).get("unmarked"))}
    for name, count in unmarked.items():
        note(f"Error: the judge did not mark {count} answers of {name}. Run again with --judge to retry.")
    if unmarked and not failed:
        raise typer.Exit(1)


@shared("data", *JUDGING, "device")
def score(
    options: Options,
    dataset: DatasetName,
    predictions: Annotated[Path, typer.Argument(help="JSON or JSON Lines, with question_id and text.")],
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Score any system's predictions. Missing ones count as wrong."""
    from spatioroute.evals import metrics as scoring
    from spatioroute.evals.benchmarks.datasets import load_dataset
    from spatioroute.evals.report.tables import metric_tables

    questions = load_dataset(dataset, options.get("data"), split)
    with progress():
        said, judge = scoring.read_predictions(predictions, questions.items), None
        if options.keys() & set(JUDGING):
            from spatioroute import SpatialAgent
            from spatioroute.evals.judging import Judge
            from spatioroute.evals.records import identifier

            judge = Judge(SpatialAgent(**options).models)
            for row in chain.from_iterable(judge.mark_all(questions.benchmark, questions.items, said)):
                key = identifier(row["question_id"])
                said[key] = {**said[key], **row}
        metrics = scoring.score(questions.benchmark, questions.items, said, judge=judge.description if judge else None)
    print_json(metrics) if as_json else print_tables(metric_tables({predictions.stem: metrics}))
    _require_marks({predictions.stem: metrics})


def report(
    runs: Annotated[
        list[Path], typer.Argument(help="Folders that `eval` wrote, and files of other systems' predictions.")
    ],
    reference: Annotated[
        str | None, typer.Option(help="The run that changes are measured from.  [default: the first]")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write one self-contained page.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX tables, for the booktabs package.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each run and type.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compare runs, with 95% intervals and paired tests."""
    from spatioroute.evals.report.comparison import compare, summarise
    from spatioroute.evals.report.exports import write_csv, write_latex
    from spatioroute.evals.report.tables import report_tables
    from spatioroute.evals.runs.folder import find_runs
    from spatioroute.outputs import Outputs

    if as_json + markdown + latex + csv > 1:
        raise SpatioRouteError("Choose one of --json, --markdown, --latex and --csv.")
    others = [path for path in runs if path.is_file()]
    found = find_runs(path for path in runs if path not in others)
    outputs = Outputs(
        force, [file for run in found for file in run.folder.iterdir() if file.suffix != ".html"] + others
    )
    outputs.check(*filter(None, [html]))
    comparisons = compare(found, reference, others)
    summaries = [summarise(comparison) for comparison in comparisons]
    tables = (table for summary in summaries for table in report_tables(summary))
    if as_json:
        print_json(summaries)
    elif markdown:
        say("\n\n".join(table.markdown() for table in tables))
    elif latex:
        say("\n\n".join(map(write_latex, tables)))
    elif csv:
        say(write_csv(summaries).removesuffix("\n"))
    else:
        print_tables(tables)
    if html:
        from spatioroute.evals.report.page import render_page

        with progress():
            outputs.write({html: render_page(comparisons, summaries).encode(errors="replace")})
        note(f"Wrote {html}")
