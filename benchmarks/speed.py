"""Times the papers' loop, a hand-tuned loop and ours on one scene, taking turns in one run.

python benchmarks/speed.py VIDEO SQA3D_FOLDER [--policy cot] [--questions 50] ...

Caches start cold for every turn, and loading the models is left out. The papers' loop takes
minutes, so it runs in the first round only.
"""

import argparse
import os
import platform
import statistics
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import torch
from baselines import Baseline, Stock, TunedLoop, papers_loop
from torch.utils.flop_counter import FlopCounterMode

from spatioroute import Cache, Policy, SpatialAgent
from spatioroute.evals.benchmarks.datasets import Dataset, by_scene, load_dataset
from spatioroute.evals.runs.folder import Run
from spatioroute.evals.runs.plan import make_plan
from spatioroute.evals.runs.runner import run_plan
from spatioroute.models.chat import LocalChatModel
from spatioroute.models.engine.prefix import Prefixes
from spatioroute.models.runtime import worker
from spatioroute.models.settings import Settings


def asking(items):
    return [{"scene": item.scene, "question": item.question, "situation": item.situation} for item in items]


class Contest:
    def __init__(self, args):
        self.args = args
        settings = Settings(model=args.model, device=args.device, precision=args.precision)
        roles = ["model", "router"] if "route-l" in args.policy else ["model"]
        names = {role: settings.name_of(role) for role in roles}
        # Torch on a second thread would start a second OpenMP pool, which slows every loop from then on.
        self.stock = worker.run(
            lambda: {role: Stock(name, args.device, args.precision, role == "model") for role, name in names.items()}
        )
        self.local = {
            role: LocalChatModel(model=name, device=args.device, precision=args.precision)
            for role, name in names.items()
        }
        scenes = by_scene(load_dataset("sqa3d", args.sqa3d, args.split).items).values()
        items = [item for scene in scenes if len(scene) >= min(args.questions, 50) for item in scene]
        self.items = [replace(item, scene=str(args.video)) for item in items[: args.questions]]

    def baseline(self, policy, items, make_loop):
        models = {role: Baseline(model=stock.name, loop=make_loop(stock)) for role, stock in self.stock.items()}
        answers = [answer.answer for answer in SpatialAgent(policy, **models).batch(asking(items))]
        return sum(model.seconds for model in models.values()), answers

    def papers(self, policy, items):
        return self.baseline(policy, items, lambda stock: papers_loop(stock, self.args.video))

    def tuned(self, batch):
        return lambda policy, items: self.baseline(
            policy, items, lambda stock: TunedLoop(stock, self.args.video, batch)
        )

    def ours(self, policy, items):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["SPATIOROUTE_CACHE"] = folder
            for chat in self.local.values():
                chat.engine._prefixes = Prefixes(chat.engine.loaded, Cache())
            started = time.perf_counter()
            agent = SpatialAgent(**self.local)
            run_plan(agent, make_plan(agent, Dataset("benchmark", "", items), [policy]), Path(folder))
            seconds = time.perf_counter() - started
            return seconds, [row["answer"] for row in Run(Path(folder, policy.name)).predictions().values()]

    def served(self, policy, items):
        """A server such as vLLM. It runs once, since only its first round is cold."""
        agent = SpatialAgent(policy, model=self.stock["model"].name, base_url=self.args.server, concurrency=64)
        started = time.perf_counter()
        answers = [answer.answer for answer in agent.batch(asking(items))]
        return time.perf_counter() - started, answers

    def follow_up(self, policy):
        """One more question each time, on a scene that the engine holds."""
        agent = SpatialAgent(policy, **self.local)
        asked = asking(self.items[:11])
        return statistics.median([agent.invoke(question).seconds for question in asked][1:])

    def floor(self, policy):
        """Our matrix products alone, at the best rate that this machine reaches."""
        packed = {torch.ops.mkldnn._linear_pointwise: lambda x, w, *_, out_shape, **__: 2 * out_shape.numel() * x[-1]}
        counter = FlopCounterMode(display=False, custom_mapping=packed)
        worker.run(counter.__enter__)  # It counts on one thread, which must be the models'.
        self.ours(policy, self.items)
        worker.run(lambda: counter.__exit__(None, None, None))
        rate, flops = worker.run(self.best_rate), counter.get_total_flops()
        return f"{flops / rate:.1f} s ({flops / 1e9:,.0f} GFLOP at {rate / 1e9:,.0f} GFLOP/s)"

    def best_rate(self):
        model = self.stock["model"].model
        square, times = torch.randn(2048, 2048, dtype=model.dtype, device=model.device), []
        for _ in range(20):
            started = time.perf_counter()
            float((square @ square)[0, 0])
            times.append(time.perf_counter() - started)
        return 2 * 2048**3 / min(times)

    def run(self, policy):
        contenders = {} if self.args.skip_papers else {"(a) the papers' loop": self.papers}
        contenders |= {f"(b) tuned, batches of {batch}": self.tuned(batch) for batch in self.args.batches}
        contenders["(c) ours"] = self.ours
        if self.args.server:
            contenders["the server"] = self.served
        times, answers = {name: [] for name in contenders}, {}
        for turn in range(self.args.rounds):
            for name, contender in contenders.items():
                once = contender == self.served or (contender == self.papers and len(self.items) > 5)
                if not (turn and once):
                    seconds, answers[name] = contender(policy, self.items)
                    times[name].append(seconds)
        print(f"\n{policy.name}: {len(self.items)} questions, {policy.frames} frames\n")
        print("| Loop | Median seconds | Each round | Ours is faster by | Same answers |\n|---|--:|--:|--:|--:|")
        for name, taken in times.items():
            ratio = statistics.median(taken) / statistics.median(times["(c) ours"])
            same = sum(a == b for a, b in zip(answers[name], answers["(c) ours"], strict=True))
            rounds = ", ".join(f"{seconds:.1f}" for seconds in taken)
            print(
                f"| {name} | {statistics.median(taken):.1f} | {rounds} | {ratio:.1f} | {same} of {len(self.items)} |",
                flush=True,
            )
        if policy.name == "route-r" and len(self.items) > 10:
            print(f"\nA follow-up: {self.follow_up(policy):.2f} s. Matrix-product floor: {self.floor(policy)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("sqa3d", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--policy", nargs="+", default=["route-r"])
    parser.add_argument("--questions", type=int, default=50)
    parser.add_argument("--frames", type=int, default=8)
    parser.add_argument("--batches", type=int, nargs="*", default=[1, 10, 25], help="batch sizes of (b)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip-papers", action="store_true")
    parser.add_argument("--server", help="also time this OpenAI-compatible URL: vllm serve --enable-prefix-caching")
    parser.add_argument("--model")
    parser.add_argument("--device")
    parser.add_argument("--precision", default="auto")
    args = parser.parse_args()
    contest = Contest(args)
    model = contest.stock["model"].model
    hardware = (
        torch.cuda.get_device_name() if model.device.type == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    )
    print(f"{contest.stock['model'].name}, {model.dtype}, on {hardware} with {torch.get_num_threads()} threads")
    print(
        f"Python {platform.python_version()}, "
        + ", ".join(f"{p} {version(p)}" for p in ("torch", "transformers", "langgraph"))
    )
    for warm_up in (contest.tuned(1), contest.ours):
        warm_up(Policy.named("route-l" if "router" in contest.local else "route-r", frames=1), contest.items[:1])
    for name in args.policy:
        contest.run(Policy.named(name, frames=args.frames))


if __name__ == "__main__":
    main()
