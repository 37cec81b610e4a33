"""A patrol robot's own graph embeds ours. It walks the demo room, and asks its way to the door as it goes."""

import math
import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph

from spatioroute import LiveScene, Scene, SpatialAgent
from spatioroute.scenes.library import DEMO

recording = Scene(DEMO)  # Stands in for the robot's sensors.
LEGS = [range(start, start + 16, 2) for start in (0, 16, 32)]

agent = SpatialAgent()
seen = LiveScene("patrol", intrinsics=[[520, 0, 320], [0, 520, 240], [0, 0, 1]])
agent.add_scene(seen)


class Patrol(TypedDict):
    log: Annotated[list[str], operator.add]
    # These keys are shared with the embedded graph.
    scene: str
    question: str
    pose: tuple[float, float, float]
    record: dict


def walk(state):
    for index, image in recording.read(LEGS[len(state["log"])]).items():
        camera = recording.cameras.poses[index]
        seen.add(image, recording.cameras.depth(index), camera)
    (ahead_x, x), (ahead_y, y) = camera[:2, 2:].tolist()
    return {"pose": (x, y, math.degrees(math.atan2(ahead_y, ahead_x)))}


def report(state):
    record = state["record"]
    return {"log": [f"{len(seen)} frames: {record['answer']} ({record['evidence'] or 'not on the map yet'})"]}


builder = StateGraph(Patrol).add_sequence([walk, ("ask", agent.graph), report]).add_edge(START, "walk")
builder.add_conditional_edges("report", lambda state: "walk" if len(state["log"]) < len(LEGS) else END)
patrol = builder.compile()

if __name__ == "__main__":
    print("\n".join(patrol.invoke({"scene": "patrol", "question": "Which way is the door?", "log": []})["log"]))
