"""Times 48 concurrent `graph.ainvoke` calls against one `batch` of them, on a scene that is already encoded.

python benchmarks/concurrency.py VIDEO SQA3D_FOLDER
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from spatioroute import SpatialAgent
from spatioroute.evals.benchmarks.datasets import load_dataset


async def main(video, sqa3d):
    agent, items = SpatialAgent("route-r"), load_dataset("sqa3d", Path(sqa3d)).items[:48]
    asked = [{"scene": video, "question": item.question, "situation": item.situation} for item in items]
    ways = {"batch": lambda: agent.abatch(asked), "ainvoke": lambda: asyncio.gather(*map(agent.graph.ainvoke, asked))}
    agent.invoke(asked[0])
    times = {name: [] for name in ways}
    for _ in range(3):
        for name, way in ways.items():
            started = time.perf_counter()
            await way()
            times[name].append(time.perf_counter() - started)
    batch, concurrent = map(statistics.median, times.values())
    print(f"batch: {batch:.1f} s; concurrent calls: {concurrent:.1f} s, {concurrent / batch:.2f} times as long")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
