"""The graph that `langgraph dev` serves. Callers reach only the demo and the scenes under SPATIOROUTE_DATA."""

import os

from spatioroute import SpatialAgent

# A chat interface sends only messages, so it is told which scene they are about.
graph = SpatialAgent(scene=os.environ.get("SPATIOROUTE_SCENE", "demo"), clarify=True).graph
