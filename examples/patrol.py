"""A robot patrols a room, saves what it knows, restarts, notices a change, and plans a route to it.

python examples/patrol.py [BEFORE AFTER], where the two scans stand in for its sensors. By default they are
the demo room, and the same frames with a plant painted out.
"""

import operator
import sys
import tempfile
from typing import Annotated, TypedDict

import numpy as np
from langgraph.graph import START, StateGraph

from spatioroute import LiveScene, Scene, SpatialAgent
from spatioroute.scenes.library import DEMO
from spatioroute.tools import scene_tools

INTRINSICS = [[520, 0, 320], [0, 520, 240], [0, 0, 1]]
HOUR = 3600


def sensors(path, without=None):
    """Each frame's picture, depth and pose. What lies in the box `without` is painted out, down to the floor."""
    scan = Scene(path)
    cameras = scan.cameras
    for index, image in scan.read(cameras.tracked).items():
        depth, pose, pixels = cameras.depth(index), cameras.poses[index], np.array(image)
        if without:
            points = cameras.to_world(index, cameras.depth_intrinsics.lift(depth))
            taken = ((points > np.add(without.min, [-0.1, -0.1, 0.04])) & (points < np.add(without.max, 0.1))).all(
                axis=2
            )
            depth = np.where(taken, depth * pose[2, 3] / np.maximum(pose[2, 3] - points[..., 2], 0.1), depth)
            pixels[taken.repeat(2, axis=0).repeat(2, axis=1)] = 150
        yield pixels, depth, pose


class Patrol(TypedDict):
    log: Annotated[list[str], operator.add]
    # These keys are shared with the embedded graph.
    scene: str
    question: str
    record: dict


def patrol(agent, memory, frames, start, question):
    """The robot's own graph embeds ours. It gives no pose, so the asker is its newest camera."""

    def walk(state):
        for number, (image, depth, pose) in enumerate(frames):
            memory.add(image, depth, pose, time=start + number)
        return {"scene": agent.add_scene(memory), "question": question}

    def report(state):
        return {"log": [f"{state['question']} {state['record']['sentence']}"]}

    graph = StateGraph(Patrol).add_sequence([walk, ("ask", agent.graph), report]).add_edge(START, "walk").compile()
    print(*graph.invoke({"log": []})["log"])


def main(before=DEMO, after=None):
    with tempfile.TemporaryDirectory() as folder:
        agent, memory = SpatialAgent(), LiveScene("patrol", intrinsics=INTRINSICS)
        patrol(agent, memory, sensors(before), 0, "How many chairs are there?")
        memory.save(folder)
        room = agent.rooms.get(memory).map()
        frames = sensors(after) if after else sensors(before, without=room.objects[room.named("plant")[0]])

        agent, memory = SpatialAgent(), LiveScene.load(folder)  # As after a restart.
        patrol(agent, memory, frames, HOUR, "What has moved?")
    room = agent.rooms.get(memory).map()
    moved = [found.id for found in room.objects if found.came_from]
    # With nothing to go to, it goes to what stands nearest to where the lost thing was.
    goal = moved[0] if moved else room.ids[room.gaps(np.array([room.history.gone[0].min[:2]]), room.things).argmin()]
    tools = {tool.name: tool for tool in scene_tools(agent)}
    print(tools["plan_route"].invoke({"scene": "patrol", "to": goal}))


if __name__ == "__main__":
    main(*sys.argv[1:])
