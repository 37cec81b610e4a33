"""A live scene: whether ids hold, how its map compares with `map`'s, and what a frame costs as frames add up.

python benchmarks/live.py SHARED SCAN, where SHARED holds score_map.py and data/, and SCAN is one of its three scans.
"""

import json
import runpy
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
from PIL import Image

from spatioroute import Cache, LiveScene, Scene, SpatialAgent

QUESTION = "Which way is the sofa?"
ROOMS, APART = 6, 10  # Metres.


def frames_of(path, shift=0):
    scene = Scene(path)
    for index in scene.cameras.tracked:
        pose = scene.cameras.poses[index] + np.outer([shift, 0, 0, 0], [0, 0, 0, 1])
        yield scene.read([index])[index], scene.cameras.depth(index), pose


def live_for(path):
    scene = Scene(path)
    return LiveScene(intrinsics=scene.cameras.color_intrinsics.matrix(scene.frames.size))


def boxes(agent, scene):
    return [found.model_dump() for found in agent.rooms.get(scene).map().objects]


def frame_by_frame(scorer, scan, truth):
    """With an empty cache, and a question after every frame."""
    with tempfile.TemporaryDirectory() as folder:
        agent, live, last, jumps, costs, alone = SpatialAgent(cache=Cache(folder)), live_for(scan), {}, 0, [], []
        for number, frame in enumerate(frames_of(scan)):
            views, started = len(live.snapshot().keyframes), time.perf_counter()
            live.add(*frame)
            added = time.perf_counter()
            agent.invoke({"scene": live, "question": QUESTION, "pose": (0, 0, 0)})
            costs.append((len(live.snapshot().keyframes) > views, added - started, time.perf_counter() - started))
            if number % 10 == 0:
                picture, started = frame[0].rotate(180), time.perf_counter()
                agent.models.detector(picture, ["sofa"])
                alone.append(time.perf_counter() - started)
            for box in boxes(agent, live):
                jumps += box["id"] in last and scorer.iou(box, last[box["id"]]) == 0
                last[box["id"]] = box
        new, adding, total = np.transpose(costs)
        print(f"{len(last)} ids, of which {jumps} jumped; F1 {scorer.f1(*scorer.match(boxes(agent, live), truth)):.3f}")
        print(f"One detection {np.median(alone):.3f} s, and `add` {np.median(adding):.3f} s")
        print(f"With a question: a new view {np.median(total[new > 0]):.3f} s, else {np.median(total[new == 0]):.3f} s")
    print(f"`map`'s F1 {scorer.f1(*scorer.match(boxes(SpatialAgent(), scan), truth)):.3f}")


def many_rooms(scorer, data):
    paths, truths = (
        sorted((data / "rooms/scans").iterdir())[:ROOMS],
        json.loads((data / "rooms/objects.json").read_text()),
    )
    live, truth = live_for(paths[0]), []
    for number, path in enumerate(paths):
        for frame in frames_of(path, APART * number):
            live.add(*frame)
        truth += [
            box | {end: np.add(box[end], [APART * number, 0, 0]).tolist() for end in ("min", "max")}
            for box in truths[path.name]
        ]
    print(f"{ROOMS} rooms: matched, found and true", scorer.match(boxes(SpatialAgent(), live), truth))


def for_long(path):
    agent, live, frames, random = SpatialAgent(), live_for(path), list(frames_of(path)), np.random.default_rng(0)
    agent.models.detector(Image.effect_noise((64, 64), 50).convert("RGB"), ["sofa"])  # So that it is loaded by then.
    seconds = []
    for number, (image, depth, pose) in enumerate(islice(cycle(frames), 5000), 1):
        noisy, shaken = depth * random.normal(1, 0.005), pose + np.outer([*random.normal(0, 0.005, 3), 0], [0, 0, 0, 1])
        started = time.perf_counter()
        live.add(image, noisy, shaken)
        if number % 10 == 0:
            agent.invoke({"scene": live, "question": QUESTION})
            seconds.append(time.perf_counter() - started)
        if number in (500, 5000):
            memory, views = psutil.Process().memory_info().rss >> 20, len(live.snapshot().keyframes)
            print(f"At {number} frames: {np.median(seconds[-20:]):.3f} s, {memory} MiB, {views} views")


def main(shared, scan):
    scorer, data = SimpleNamespace(**runpy.run_path(f"{shared}/score_map.py")), Path(shared, "data")
    frame_by_frame(scorer, scan, json.loads((data / "maps/three_scans.json").read_text())[Path(scan).name])
    many_rooms(scorer, data)
    for_long(data / "rooms/scans/room0000_00")


if __name__ == "__main__":
    main(*sys.argv[1:])
