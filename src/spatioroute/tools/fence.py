"""A model writes a tool's arguments, so the scene that it names must be one that the user offered."""

import os
from pathlib import Path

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
    if ".." in Path(name).parts or "://" in name or "\0" in name or name.startswith("~"):
        return False
    try:
        path = library.find(name)
    except SceneNotFoundError:
        return name in workspace.atlas.scenes
    if library.data is None:
        return False
    root = library.data.resolve()
    return path.resolve().is_relative_to(root) and not (path.is_dir() and _links_out(path, root, set()))


def _links_out(folder: Path, root: Path, seen: set[Path]) -> bool:
    seen.add(folder.resolve())
    for entry in os.scandir(folder):
        if entry.is_symlink() or entry.is_dir():
            target = Path(os.path.realpath(entry))
            if not target.is_relative_to(root) or (
                target.is_dir() and target not in seen and _links_out(target, root, seen)
            ):
                return True
    return False
