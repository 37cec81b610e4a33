"""Times what surrounds the model, on large inputs: the runner, the report, and geometry.

python benchmarks/overhead.py SQA3D_FOLDER VAL_MAPS.json. The VLM is replaced by a constant.
"""

import resource
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

from spatioroute import Policy, SpatialAgent
from spatioroute.evals.benchmarks.datasets import Dataset, load_dataset
from spatioroute.evals.report.comparison import compare, summarise
from spatioroute.evals.report.page import render_page
from spatioroute.evals.runs.folder import find_runs
from spatioroute.evals.runs.plan import make_plan
from spatioroute.evals.runs.runner import run_plan
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.request import Completion


class Constant(LocalChatModel):
    def _complete(self, requests):
        return [Completion("There are two.", "", (1,), 1, "stop")] * len(requests)


def time_runner(items, copies):
    items = [
        replace(item, question_id=f"{copy}-{item.key}", scene=f"{item.scene}-{copy}")
        for copy in range(copies)
        for item in items
    ]
    agent = SpatialAgent(model=Constant(model="constant"))
    with tempfile.TemporaryDirectory() as out, mock.patch("spatioroute.models.runtime.hub.revision", str):
        plan = make_plan(agent, Dataset("sqa3d", "test", items), [Policy.named("blind")])
        started = time.perf_counter()
        run_plan(agent, plan, Path(out))
        ran, peak = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        comparisons = compare(find_runs([Path(out)]))
        page = render_page(comparisons, list(map(summarise, comparisons)))
    print(f"{len(items):,} questions: {(ran - started) / len(items) * 1000:.1f} ms each, peak {peak:.0f} MiB;", end=" ")
    print(f"report with a {len(page) / 2**20:.0f} MiB page: {time.perf_counter() - ran:.1f} s")


def time_geometry(items, maps):
    """Each question's situation is new to the process, as far as the data set allows."""
    agent, times = SpatialAgent(objects=maps), []
    for item in sorted({item.situation: item for item in items}.values(), key=lambda item: item.scene):
        started = time.perf_counter()
        answer = agent.invoke({"scene": item.scene, "question": item.question, "situation": item.situation})
        times += [1000 * (time.perf_counter() - started)] * (answer.source == "geometry")
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"A geometry answer through `invoke`: median {median:.1f} ms, 95th percentile {slow:.1f} ms")


if __name__ == "__main__":
    for copies in (1, 10):
        time_runner(load_dataset("sqa3d", Path(sys.argv[1])).items, copies)
    time_geometry(load_dataset("sqa3d", Path(sys.argv[1]), "val").items, Path(sys.argv[2]))
