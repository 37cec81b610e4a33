"""The LangGraph graph: state, policy, nodes and builder."""
