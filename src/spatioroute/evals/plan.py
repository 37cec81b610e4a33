"""What an evaluation will do, worked out and checked before any model loads."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.errors import SpatioRouteError
from spatioroute.evals.datasets import BENCHMARKS, Dataset, Item, by_scene, load_labels, sample
from spatioroute.graph.policy import Policy
from spatioroute.graph.workspace import Workspace
from spatioroute.models.hub import revision
from spatioroute.models.speakers import describe
from spatioroute.prompts.hints import commonest
from spatioroute.scenes.cache import digest
from spatioroute.scenes.library import SceneNotFoundError

log = logging.getLogger(__name__)

_PACKAGES = ("spatioroute-agent", "torch", "transformers", "langgraph", "langchain-core", "av", "pillow", "numpy")


@dataclass(frozen=True)
class Plan:
    dataset: str
    items: list[Item]
    policies: list[Policy]
    records: list[dict[str, Any]]  # Each policy's run.json.


def make_plan(
    agent: SpatialAgent,
    dataset: Dataset,
    policies: Sequence[Policy],
    *,
    data: Path | None = None,
    hints: str | None = None,
    limit: int | None = None,
    available_only: bool = False,
) -> Plan:
    items = dataset.items
    if any(policy.needs_scene for policy in policies):
        items = _with_scenes(agent.workspace, items if available_only else sample(items, limit), available_only)
    items = sample(items, limit)
    if len(by_scene(items)) > 1:
        agent.workspace.atlas.require_ids()
    described = {
        "name": dataset.name,
        "split": dataset.split,
        "checksum": dataset.checksum,
        "limit": limit,
        "questions": len(items),
        "selection": digest([item.key for item in items]),
        "partial": len(items) < len(dataset.items),
    }
    hinted = [_with_hints(policy, dataset, data, hints) for policy in policies]
    records = [_record(agent, policy, items) | {"dataset": described, "hints": source} for policy, source in hinted]
    return Plan(dataset.name, items, [policy for policy, _ in hinted], records)


def _with_scenes(workspace: Workspace, items: list[Item], available_only: bool) -> list[Item]:
    scenes, lost = by_scene(items), {}
    for name in scenes:
        try:
            workspace.library.find(name)
        except SceneNotFoundError as error:
            if not workspace.atlas.stands_in_for(name):
                lost[name] = error
    if lost and (not available_only or len(lost) == len(scenes)):
        advice = " To run on the others, add --available-only." if len(lost) < len(scenes) else ""
        raise SpatioRouteError(f"{len(lost)} of {len(scenes)} scenes are missing. {next(iter(lost.values()))}{advice}")
    if lost:
        log.warning("%d of %d scenes are missing, so the result is partial.", len(lost), len(scenes))
    return [item for item in items if item.scene not in lost]


def _with_hints(policy: Policy, dataset: Dataset, data: Path | None, source: str | None) -> tuple[Policy, str | None]:
    if source is None and not (policy.annotation and dataset.name in BENCHMARKS):
        return policy, None
    try:
        labels = load_labels(dataset, data, source or "train")
    except SpatioRouteError:
        if source:
            raise
        log.warning(
            "There is no train split to take hints from, so %s runs without. --hints names another source.", policy.name
        )
        return policy, None
    scored = {(item.scene, item.situation, item.question) for item in dataset.items}
    if shared := sum((item.scene, item.situation, item.question) in scored for item in labels):
        raise SpatioRouteError(
            f"Hints must not come from the questions being scored, and {source} holds {shared} of them."
        )
    hints = commonest((item.type, item.answers) for item in labels if item.answers)
    return policy.changed(hints=hints), Path(source or "train").name


def _record(agent: SpatialAgent, policy: Policy, items: list[Item]) -> dict[str, Any]:
    workspace = agent.workspace
    settings, scenes = workspace.settings, list(by_scene(items))
    supplied = [workspace.atlas.supplied(scene) for scene in scenes] if policy.geometry else []
    helpers = {"embedder": policy.frames and policy.select == "prune", "detector": not all(supplied)}
    return {
        "policy": policy.model_dump(mode="json"),
        "prompts": agent.prompts.model_dump(mode="json"),
        "model": describe(workspace.speaker("model"), settings),
        "router": describe(workspace.speaker("router"), settings) if policy.routing == "synthesize" else None,
        **{
            role: {"name": settings.name_of(role), "revision": revision(settings.name_of(role))} if used else None
            for role, used in helpers.items()
        },
        "objects": digest([found and found.objects for found in supplied]) if any(supplied) else None,
        "temperature": settings.temperature,
        "seed": settings.seed,
        "scenes": digest([_outline(workspace, scene) for scene in scenes]) if policy.needs_scene else None,
        "scenes_folder": str(workspace.library.data.resolve()) if workspace.library.data else None,
        "versions": {package: version(package) for package in _PACKAGES},
    }


def _outline(workspace: Workspace, name: str) -> str | None:
    """Enough to tell a scan from a video of the same id, wherever the folder has moved."""
    try:
        return workspace.library.find(name).suffix
    except SceneNotFoundError:
        return None
