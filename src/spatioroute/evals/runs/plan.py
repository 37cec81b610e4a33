"""What an evaluation will do, worked out and checked before any model loads."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spatioroute.agents.spatial import SpatialAgent
from spatioroute.cache import digest
from spatioroute.errors import SpatioRouteError
from spatioroute.evals.benchmarks.datasets import Dataset, by_scene, load_labels, sample
from spatioroute.evals.runs.hooks import describe_hook
from spatioroute.evals.runs.method import describe_method
from spatioroute.files import read_text
from spatioroute.graph.policy import Policy
from spatioroute.language.reading import parse
from spatioroute.mapping.supplied import NoMapError
from spatioroute.models.runtime.hub import revision
from spatioroute.prompts.hints import commonest
from spatioroute.scenes.library import SceneNotFoundError, fingerprint
from spatioroute.store.store import SceneStore

log = logging.getLogger(__name__)

Describe = Callable[[Sequence[Policy]], list[dict[str, Any]]]

_PACKAGES = ("spatioroute-agent", "torch", "transformers", "langgraph", "langchain-core", "av", "pillow", "numpy")


@dataclass(frozen=True)
class Plan:
    dataset: Dataset  # With only the questions that will be asked.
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
    describe_models: Describe | None = None,
) -> Plan:
    """`describe_models` is for workers elsewhere, whose devices may pick other models than this process would."""
    if repeated := next((name for name, uses in Counter(p.name for p in policies).items() if uses > 1), None):
        raise SpatioRouteError(f"Two policies are called {repeated!r}. Give each a name of its own.")
    items = dataset.items if available_only else sample(dataset.items, limit)
    if agent.rooms.supplied and len(by_scene(sample(items, limit))) > 1:
        agent.rooms.supplied.require_ids()
    paths: dict[str, Path | None] = {}
    if any(policy.needs_scene for policy in policies):
        paths = _find_scenes(agent.rooms, by_scene(items), available_only, any(p.uses_map for p in policies))
        items = sample([item for item in items if item.scene in paths], limit)
        paths = {name: paths[name] for name in by_scene(items)}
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
    scenes: dict[str, Any] = {
        "scenes": digest([path and path.suffix for path in paths.values()]),
        "scene_files": {name: fingerprint(path) for name, path in paths.items() if path},
    }
    hinted = [_with_hints(policy, dataset, data, hints) for policy in policies]
    models = (describe_models or partial(models_of, agent))(policies)
    records = [
        _settings(agent.with_policy(policy), paths)
        | used
        | (scenes if policy.needs_scene else {"scenes": None, "scene_files": {}})
        | {"dataset": described, "hints": source}
        for (policy, source), used in zip(hinted, models, strict=True)
    ]
    return Plan(replace(dataset, items=items), [policy for policy, _ in hinted], records)


def models_of(agent: SpatialAgent, policies: Sequence[Policy]) -> list[dict[str, Any]]:
    """The model in each role, for each policy, as this process would choose it."""

    def helper(role: str) -> dict[str, str]:
        name = agent.models.settings.name_of(role)
        return {"name": name, "revision": revision(name)}

    return [
        {
            "model": agent.models.chat("model").describe(),
            "router": agent.models.chat("router").describe() if policy.routing == "synthesize" else None,
            "reader": agent.models.chat("reader").describe() if policy.uses_map and agent.parser is not parse else None,
            "planner": agent.models.chat("planner").describe() if policy.planning else None,
            "embedder": helper("embedder") if policy.frames and policy.select == "prune" else None,
            "detector": helper("detector") if policy.uses_map and not agent.rooms.supplied else None,
            "matcher": agent.models.settings.name_of("matcher") if policy.uses_map else None,
        }
        for policy in policies
    ]


def _find_scenes(store: SceneStore, names: Collection[str], some: bool, measuring: bool) -> dict[str, Path | None]:
    found, lost = {}, []
    for name in names:
        try:
            path = store.path(name)
            if measuring and store.supplied:
                store.supplied.of(name)
            found[name] = path
        except (SceneNotFoundError, NoMapError) as error:
            lost.append(error)
    if lost and not (some and found):
        advice = " To run on the others, add --available-only." if found else ""
        raise SpatioRouteError(f"{len(lost)} of {len(names)} scenes are missing. {lost[0]}{advice}")
    if lost:
        log.warning("%d of %d scenes are missing, so the result is partial.", len(lost), len(names))
    return found


def _with_hints(policy: Policy, dataset: Dataset, data: Path | None, source: str | None) -> tuple[Policy, str | None]:
    if source is None and not (policy.annotation and dataset.split):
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


def _corrections(store: SceneStore, scenes: Mapping[str, Path | None]) -> str | None:
    files = {name: store.corrections(name, path) for name, path in scenes.items()}
    texts = {name: read_text(file) for name, file in files.items() if file and file.is_file()}
    return digest(texts) if texts else None


def _settings(agent: SpatialAgent, scenes: Mapping[str, Path | None]) -> dict[str, Any]:
    supplied = agent.rooms.supplied if agent.policy.uses_map else None
    return {
        "policy": json.loads(json.dumps(agent.policy.model_dump(), default=describe_hook)),
        "method": describe_method(agent),
        "prompts": agent.prompts.model_dump(mode="json"),
        "objects": supplied and digest([supplied.of(scene).objects for scene in scenes]),
        "corrections": _corrections(agent.rooms, scenes) if agent.policy.uses_map else None,
        "temperature": agent.models.settings.temperature,
        "seed": agent.models.settings.seed,
        "scenes_folder": agent.rooms.data and str(agent.rooms.data.resolve()),
        "versions": {package: version(package) for package in _PACKAGES},
    }
