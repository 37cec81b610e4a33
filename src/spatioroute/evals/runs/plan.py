"""What an evaluation will do, worked out and checked before any model loads."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.cache import digest
from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.datasets import BENCHMARKS, Dataset, by_scene, load_labels, sample
from spatioroute.evals.item import Item
from spatioroute.graph.policy import Policy
from spatioroute.graph.workspace import Workspace
from spatioroute.models.runtime.hub import revision
from spatioroute.models.speakers import describe
from spatioroute.prompts.hints import commonest
from spatioroute.rooms.atlas import NoMapError
from spatioroute.scenes.library import SceneNotFoundError, fingerprint

log = logging.getLogger(__name__)

Describe = Callable[[Sequence[Policy]], list[dict[str, Any]]]

_PACKAGES = ("spatioroute-agent", "torch", "transformers", "langgraph", "langchain-core", "av", "pillow", "numpy")


@dataclass(frozen=True)
class Plan:
    dataset: str
    items: list[Item]
    policies: list[Policy]
    records: list[dict[str, Any]]  # Each policy's run.json.
    inputs: list[Path]  # The user's files that it reads.


def make_plan(
    agent: SpatialAgent,
    dataset: Dataset,
    policies: Sequence[Policy],
    *,
    data: Path | None = None,
    hints: str | None = None,
    limit: int | None = None,
    available_only: bool = False,
    describe_models: Describe | None = None,
) -> Plan:
    """`describe_models` is for workers elsewhere, whose devices may pick other models than this process would."""
    items = dataset.items
    if len(by_scene(sample(items, limit))) > 1:
        agent.workspace.atlas.require_ids()
    if any(policy.needs_scene for policy in policies):
        items = _with_scenes(
            agent.workspace,
            items if available_only else sample(items, limit),
            available_only,
            any(policy.geometry for policy in policies),
        )
    items = sample(items, limit)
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
    models = (describe_models or partial(models_of, agent))(policies)
    files = _fingerprints(agent.workspace, by_scene(items) if any(p.needs_scene for p in policies) else ())
    records = [
        _record(agent, policy, items)
        | used
        | {"dataset": described, "hints": source, "scene_files": files if policy.needs_scene else {}}
        for (policy, source), used in zip(hinted, models, strict=True)
    ]
    return Plan(dataset.name, items, [policy for policy, _ in hinted], records, [dataset.file] if dataset.file else [])


def models_of(agent: SpatialAgent, policies: Sequence[Policy]) -> list[dict[str, Any]]:
    """The model in each role, for each policy, as this process would choose it."""
    workspace, settings = agent.workspace, agent.workspace.settings

    def helper(role: str) -> dict[str, str]:
        return {"name": settings.name_of(role), "revision": revision(settings.name_of(role))}

    return [
        {
            "model": describe(workspace.speaker("model"), settings),
            "router": describe(workspace.speaker("router"), settings) if policy.routing == "synthesize" else None,
            "embedder": helper("embedder") if policy.frames and policy.select == "prune" else None,
            "detector": helper("detector") if policy.geometry and not workspace.atlas.has_file else None,
        }
        for policy in policies
    ]


def _with_scenes(workspace: Workspace, items: list[Item], available_only: bool, measuring: bool) -> list[Item]:
    scenes, lost = by_scene(items), {}
    for name in scenes:
        try:
            if not workspace.atlas.stands_in_for(name):
                workspace.library.find(name)
            if measuring:
                workspace.atlas.supplied(name)
        except (SceneNotFoundError, NoMapError) as error:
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
    return {
        "policy": policy.model_dump(mode="json"),
        "prompts": agent.prompts.model_dump(mode="json"),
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


def _fingerprints(workspace: Workspace, scenes: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in scenes:
        with contextlib.suppress(SceneNotFoundError, OSError):  # A map stands in, or its questions will fail.
            found[name] = fingerprint(workspace.library.find(name))
    return found
