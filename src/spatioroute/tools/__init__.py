"""LangChain tools over scenes."""

from spatioroute.tools.scene_tools import scene_tools

__all__ = ["scene_tools"]
