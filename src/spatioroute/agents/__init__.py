"""SpatialAgent, the tool-calling agent and the MCP server."""
