"""A model writes a tool's arguments, so the scene that it names must be one that the user offered."""

from spatioroute.errors import SpatioRouteError
from spatioroute.graph.workspace import Workspace
from spatioroute.scenes.library import SceneNotFoundError


def offered(workspace: Workspace) -> list[str]:
    return [
        name for name in sorted({*workspace.library.names(), *workspace.atlas.scenes}) if _is_offered(workspace, name)
    ]


def checked(workspace: Workspace, name: str) -> str:
    if not _is_offered(workspace, name):
        # One message for every case, so that it tells nothing of files outside.
        raise SpatioRouteError(f"There is no scene {name[:100]!r}. Call list_scenes for the names.")
    return name


def _is_offered(workspace: Workspace, name: str) -> bool:
    library = workspace.library
    if name == "demo" or name in library.in_memory:
        return True
    try:
        return bool(library.find_offered(name))
    except SceneNotFoundError:
        pass
    try:
        return not library.find(name)
    except SceneNotFoundError:
        return name in workspace.atlas.scenes
