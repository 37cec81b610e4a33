"""The graph that `langgraph dev` serves. Callers reach only the demo and the scenes under SPATIOROUTE_DATA."""

from spatioroute import SpatialAgent

graph = SpatialAgent().graph
