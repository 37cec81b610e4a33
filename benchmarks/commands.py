"""Wall clock and peak memory of whole commands, as a user runs them, on small and large inputs.

python benchmarks/commands.py SCAN VIDEO SQA3D_FOLDER [--only TEXT]

SCAN has depth and poses, and VIDEO is a walk through a room. The questions are SQA3D val's, so most are about other
rooms. Each group of rows starts with an empty cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from spatioroute.evals.benchmarks.datasets import load_dataset


def timed(label, cache, *arguments, lines=()):
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write("".join(f"{line}\n" for line in lines).encode())
        given.seek(0)
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "spatioroute", *map(str, arguments)],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | {"SPATIOROUTE_CACHE": str(cache)},
        )
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        failure = f" FAILED: {errors.read().decode()[-300:]}" if status else ""
    print(f"| {label} | {time.perf_counter() - started:.1f} | {usage.ru_maxrss / 2**20:.1f} |{failure}", flush=True)


def by_vlm(args, questions, work):
    for frames in (4, 32):
        for count in (1, 500):
            ask = ("ask", "--scene", args.video, "--policy", "route-r", "--frames", frames)
            timed(f"`route-r`, {count} on {frames} frames", work / f"{count}-{frames}", *ask, lines=questions[:count])
    timed("`route-r`, 1 on 32 cached frames", work / "1-32", *ask, lines=questions[1:2])


def on_a_scan(args, questions, work):
    ask = ("ask", "--scene", args.scan)
    timed("`map`", work, "map", "--scene", args.scan, "--out", work / "map")
    timed("`map` again", work, "map", "--scene", args.scan, "--out", work / "map")
    timed("A measured answer", work, *ask, "How tall is the bed?")
    timed("The same with `--show`", work, *ask, "How tall is the bed?", "--show", work / "shown.png")
    timed("A name that is new to the map", work, *ask, "Where is the umbrella?")
    timed("`geometry`, 500", work, *ask, lines=questions[:500])
    timed("`geometry`, the same 500 again", work, *ask, lines=questions[:500])


def on_a_video(args, questions, work):
    ask = ("ask", "--scene", args.video)
    timed("A measured answer from the video", work, *ask, "How tall is the bed?")
    timed("The next", work, *ask, "How tall is the door?")
    timed("`keyframes`", work, "keyframes", "--scene", args.video, "--out", work / "keyframes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scan", "video", "sqa3d"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", default="", help="the groups whose names hold this: vlm, scan or video")
    args = parser.parse_args()
    questions = [f"{item.situation} {item.question}" for item in load_dataset("sqa3d", args.sqa3d, "val").items]
    print("| Command | Seconds | Peak GiB |\n|---|--:|--:|")
    for group in (by_vlm, on_a_scan, on_a_video):
        if args.only in group.__name__:
            with tempfile.TemporaryDirectory() as work:
                group(args, questions, Path(work))


if __name__ == "__main__":
    main()
