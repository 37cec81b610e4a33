"""For each kind of true thing that a scan's map lacks: does `search_frames` show it, and `locate_in_frame` place it?

python benchmarks/seeing.py SHARED SCAN..., with ScanNet scans. A thing is shown if its middle lies in one of the first
three boxes, and the depth there is its own. It is placed if the middles are within 0.5 m.
"""

import sys
from pathlib import Path

import numpy as np
from truth import Truth

from spatioroute import SpatialAgent
from spatioroute.tools import scene_tools

FIRST, WITHIN = 3, 0.5
MAPPED = 0.1  # The padded IoU with an object of a like name, from which a thing is on the map.


def shows(cameras, sighting, box):
    """Return whether a sighting's box holds a true thing. With no box, it is whether its frame does."""
    middle = cameras.to_camera(sighting["frame"], np.array([box.centres[0]]))
    (x, y), (left, top, right, bottom) = cameras.color_intrinsics.project(middle)[0], sighting.get("box", (0, 0, 1, 1))
    if not (middle[0, 2] > 0 and left - 0.03 < x < right + 0.03 and top - 0.03 < y < bottom + 0.03):
        return False
    points = cameras.points(sighting["frame"])
    low, high = box.padded(0.05).bounds()
    return ((points > low) & (points < high)).all(axis=1).sum() > 5


def main(shared, *scans):
    outcomes = []
    for scan in map(Path, scans):
        truth, agent = Truth(shared, scan), SpatialAgent(data=scan.parent, edits=False)
        tools, opened = {tool.name: tool for tool in scene_tools(agent)}, agent.rooms.get(scan)

        def call(tool, scan=scan, tools=tools, **arguments):
            arguments["scene"] = scan.name
            return tools[tool].invoke({"type": "tool_call", "id": "1", "name": tool, "args": arguments}).artifact

        mapped = [found.model_dump() for found in opened.map().objects]
        for name in sorted(set(truth.names)):
            things = truth.named(name)
            alike = [own for own in mapped if truth.scorer.kind(own["name"]) == truth.scorer.kind(name)]
            if any(truth.scorer.iou(own, truth.rows[index]) > MAPPED for own in alike for index in things):
                continue
            first = call("search_frames", text=name)["frames"][:FIRST]
            hits = [(own, n) for own in first for n in things if shows(opened.scene.cameras, own, truth.boxes[[n]])]
            framed = any(
                shows(opened.scene.cameras, {"frame": own["frame"]}, truth.boxes[[n]]) for own in first for n in things
            )
            error = np.inf
            for own, index in hits[:1]:
                if located := call("locate_in_frame", frame=own["frame"], box=own["box"]):
                    (found,) = located["objects"]
                    error = np.linalg.norm(np.add(found["min"], found["max"]) / 2 - truth.boxes.centres[index])
            outcomes.append((framed, bool(hits), error < WITHIN))
            print(f"{scan.name}, {name}: {f'shown, and placed {error:.2f} m off' if hits else 'not shown'}", flush=True)
    framed, shown, placed = np.sum(outcomes, axis=0)
    print(f"Of {len(outcomes)} things, {framed} were in the frames, {shown} in the boxes, and {placed} were placed.")


if __name__ == "__main__":
    main(*sys.argv[1:])
