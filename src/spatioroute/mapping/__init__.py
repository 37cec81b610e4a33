"""Object maps, their drawing, keyframes and reconstruction."""

from spatioroute.mapping.tracking.config import MapperConfig

__all__ = ["METHOD_VERSION", "MapperConfig"]

# Part of the key of every cached map. Raise it when a change to the code or the priors changes the map of a scene.
METHOD_VERSION = 8
