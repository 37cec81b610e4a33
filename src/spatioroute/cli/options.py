"""Options that several commands take, declared once."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Option

SceneOption = Annotated[str, Option(help="A video, image, folder or scan; `demo`; or an id under --data.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Situation = Annotated[str, Option(help='Where you are: "I am at the table, facing the TV."')]
Force = Annotated[bool, Option("--force", help="Replace files that this did not write, or that were edited.")]
POLICY_NAMES = "baseline, situated, cot, route-r, route-l, spatial-prompting, geometry, agent, blind, or MODULE:NAME"

# The names are SpatialAgent's keywords. An option left out keeps the default of the policy or the device.
_SHARED: dict[str, tuple[Any, Any]] = {
    "data": (Path, Option(envvar="SPATIOROUTE_DATA", help="The folder of scenes, and of a benchmark's files.")),
    "model": (str, Option(help="The VLM: a Hugging Face name, a folder, openai:NAME or gemini:NAME.")),
    "base_url": (str, Option(help="An OpenAI-compatible server that serves --model.")),
    "concurrency": (int, Option(help="Requests in flight to a hosted model.  [default: 8]")),
    "timeout": (float, Option(help="Seconds for one request to a hosted model.  [default: 120]")),
    "router": (str, Option(help="The text model of route-l.")),
    "reader": (str, Option(help="A chat model that writes the query, in place of the learned parser.")),
    "reader_url": (str, Option(help="An OpenAI-compatible server that serves --reader.")),
    "planner": (str, Option(help="agent: a tool-calling model, named as --model is.  [default: a local Qwen]")),
    "planner_url": (str, Option(help="An OpenAI-compatible server that serves --planner.")),
    "max_steps": (int, Option(help="agent: the most calls to the planner.  [default: 12]")),
    "judge": (str, Option(help="A chat model that marks each answer from 1 to 5, named as --model is.")),
    "judge_url": (str, Option(help="An OpenAI-compatible server that serves --judge.")),
    "device": (str, Option(help="cuda, cuda:1, mps or cpu.  [default: the fastest]")),
    "precision": (str, Option(help="fp32, bf16, fp16, 8bit or 4bit.  [default: the fastest of the first three]")),
    "temperature": (float, Option(help="Above 0, answers are sampled.  [default: 0]")),
    "seed": (int, Option(help="Of the sampling.  [default: 0]")),
    "prompts": (Path, Option(help="A TOML or JSON file that replaces any wording.")),
    "reflect": (bool, Option("--reflect", help="Add a second pass (Think it Twice).")),
    "long": (bool, Option("--long", help="Answer in full sentences.")),
    "guess": (bool, Option("--guess", help="Give a marked guess in place of `unknown`.")),
    "role": (str, Option(help='Said before the frames: "You are a home assistant."')),
    "poses": (bool, Option("--poses/--no-poses", help="Give each frame's camera pose.")),
    "annotation": (bool, Option("--annotation/--no-annotation", help="SpatialPrompting's annotation.")),
    "frames": (int, Option(help="How many frames the model sees.  [default: 8; spatial-prompting: 30]")),
    "select": (str, Option(help="How frames are chosen: uniform, prune or coverage.")),
    "alpha": (float, Option(help="prune: the weight of appearance.  [default: 5]")),
    "beta": (float, Option(help="prune: the weight of sharpness.  [default: 1]")),
    "candidates": (int, Option(help="prune and coverage choose among this many frames.  [default: 400]")),
    "embedder": (str, Option(help="prune: the image model.")),
    "objects": (Path, Option(help="An object map to use, for one scene or many.")),
    "detector": (str, Option(help="The transformers detector that builds a map.")),
    "matcher": (str, Option(help="The SigLIP model that checks doubtful objects, or `none`.")),
}
SELECTION = ("frames", "select", "alpha", "beta", "candidates", "embedder")
PLANNING, JUDGING = ("planner", "planner_url", "max_steps"), ("judge", "judge_url")
Options = dict[str, Any]


def shared(*names: str, but: Collection[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the named options, or all of them. Those that the user sets arrive as `options`."""
    chosen = {name: _SHARED[name] for name in names or _SHARED if name not in but}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            values = {name: given.pop(name) for name in chosen}
            command(options={name: value for name, value in values.items() if value is not None}, **given)

        own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "options"]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
            )
            for name, (kind, option) in chosen.items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return run

    return decorate
