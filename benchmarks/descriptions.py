"""How often `find_objects` puts the object that a person described first, on Nr3D val with annotated maps.

python benchmarks/descriptions.py DATA, where DATA holds nr3d/, maps/ and sqa3d/.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from spatioroute import SpatialAgent
from spatioroute.tools import scene_tools

sys.path.append(str(Path(__file__).parents[1] / "training"))
from data import set_aside_scenes


def main(data):
    agent, aside = SpatialAgent(objects=Path(data, "maps/annotated_val.json")), set_aside_scenes(Path(data, "sqa3d"))
    find, hits = next(tool for tool in scene_tools(agent) if tool.name == "find_objects"), defaultdict(list)
    for row in map(json.loads, Path(data, "nr3d/val.jsonl").read_text().splitlines()):
        arguments = {"scene": row["scene"], "description": row["description"]}
        found = find.invoke({"type": "tool_call", "id": "1", "name": find.name, "args": arguments}).artifact
        target = agent.rooms.get(row["scene"]).map().ids[row["target"]]
        hits["set aside" if row["scene"] in aside else "tuned on"].append(
            bool(found) and found["objects"][0]["id"] == target
        )
    for name, own in hits.items():
        print(f"Rooms {name}: {100 * fmean(own):.1f}% of {len(own)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
