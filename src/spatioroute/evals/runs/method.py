"""What a run records of the product's own rules and weights, so that it is not resumed after those have changed."""

from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

import spatioroute
from spatioroute import mapping, prompts, reasoning
from spatioroute.agents.spatial import SpatialAgent
from spatioroute.cache import digest


def describe_method(agent: SpatialAgent) -> dict[str, Any]:
    """Return run.json's `method`: the versions, configs and weights that the agent's policy depends on.

    A config may be a dataclass or a pydantic model. A run is refused if any entry is changed, added or removed.
    """
    method: dict[str, Any] = {"prompts": prompts.METHOD_VERSION}
    if agent.policy.uses_map:
        method["weights"] = _checksum_weights()
        method["mapping"], method["mapper"] = mapping.METHOD_VERSION, agent.rooms.mapper
        method["reasoning"], method["solver"] = reasoning.METHOD_VERSION, agent.solver
    return dict(to_jsonable_python(method))


def _checksum_weights() -> dict[str, str]:
    """Return a checksum of each file of weights that ships in the package, by its path there."""
    package = Path(spatioroute.__file__).parent
    files = sorted(file for pattern in ("*.safetensors", "*.onnx", "idioms.json") for file in package.rglob(pattern))
    return {file.relative_to(package).as_posix(): digest(file.read_bytes()) for file in files}
