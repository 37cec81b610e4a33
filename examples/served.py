"""The graph that `langgraph dev` serves. Scenes come from SPATIOROUTE_DATA."""

from spatioroute import SpatialAgent

graph = SpatialAgent().graph
