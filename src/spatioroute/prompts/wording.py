"""Every word that a model is told. A prompts file replaces any of them."""

import re
import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from spatioroute.errors import SpatioRouteError, explain
from spatioroute.files import read_json, read_text

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Demonstration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    situation: str
    question: str
    instruction: str


_DEMONSTRATIONS = (
    (
        "I am sitting at a desk with a window on my left.",
        "What is hanging above the monitor?",
        "Find the monitor, look just above it, and name the object there.",
    ),
    (
        "I am standing in the doorway, facing the bed.",
        "Is the wardrobe to my left open or closed?",
        "Find the wardrobe on the left, check its doors, and choose between open and closed.",
    ),
    (
        "I am wiping the kitchen counter.",
        "How many stools are behind me?",
        "Count the stools behind the observer, counting each one only once.",
    ),
    (
        "I am lying on the couch.",
        "Can I reach the lamp without getting up?",
        "Judge the distance from the observer to the lamp, and decide whether it is within reach.",
    ),
    (
        "I am washing my hands with the mirror in front of me.",
        "Which way should I turn to leave the room?",
        "Locate the door, and work out its direction from the way the observer is facing.",
    ),
    (
        "I am facing the bookshelf with a table behind me.",
        "Am I closer to the piano or the radiator?",
        "Compare the distances from the observer to the piano and the radiator, and pick the nearer one.",
    ),
)


class Prompts(BaseModel):
    """Instructions come before the situation and the question, so that a batch shares their tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # SpatioRoute's baseline, and its four templates.
    fixed: str = "Answer the question about the room in these frames."
    details_scene: str = (
        "You are studying an indoor 3D scene through video frames. Take note of:\n"
        "- where objects are, and how they relate\n"
        "- how they are arranged\n"
        "- the layout and structure of the room\n"
        "- each object's properties and state"
    )
    step_by_step: str = (
        "Work through the scene in steps:\n"
        "1. Look at how things are placed relative to each other.\n"
        "2. Pick out what matters for the condition described.\n"
        "3. Answer from what you see."
    )
    scene_understanding: str = (
        "You are an expert at reading 3D scenes. Study the frames closely, and judge whether the action "
        "described can physically be done."
    )
    instruction_focused: str = "You help people understand scenes. Look at the frames, and reply directly."

    situation: str = "Take into account where you are in the scene, and which way you face.\nSituation: {situation}"
    question: str = "Question: {question}"
    planner: str = (
        "You answer questions about a room that has been scanned, with tools. The map is measured from the scan, but "
        "it misses some things and misnames others, so check what matters with your own eyes: search_frames finds "
        "anything that was filmed, and look_at_frame shows it. Take directions, distances and routes from the tools, "
        "and never from a picture, whose left is not the asker's. A thing that the map lacks can be placed with "
        "locate_in_frame. An answer that is marked as a guess is often wrong. If a tool reports an error, correct the "
        "call. Call several tools at once where you can, and finish with a short answer in plain words."
    )
    planner_short: str = 'End your reply with a line that has "Answer:" and a word or a short phrase.'
    planner_choice: str = 'End your reply with a line that has "Answer:" and the letter of your choice.'
    short: str = "Answer with one word or phrase."
    long: str = "Answer in full sentences."
    choice: str = "Answer with the letter of the right option."

    # Think it Twice.
    think: str = "Think step by step, explaining what you see, and then give your answer."
    rethink: str = "Your first attempt was: {draft}\nCheck it against the frames, and answer again."

    # SpatioRoute-L.
    router: str = (
        "You write instructions for a vision model that will answer a question about a room. Decide what "
        "reasoning the question needs, such as counting, direction or a yes-or-no check. Reply with one "
        "sentence that tells the model what to do. Never answer the question."
    )
    router_input: str = "Situation: {situation}\nQuestion: {question}\nWrite the instruction."
    demonstrations: tuple[Demonstration, ...] = tuple(
        Demonstration(situation=s, question=q, instruction=i) for s, q, i in _DEMONSTRATIONS
    )

    # SpatialPrompting.
    preamble: str = "You will see pictures of one indoor space, each taken from a different place."
    pose: str = "Camera position: {position}. Camera rotation: {rotation}."
    annotation: str = "The person asking cannot see these pictures, so describe the room and never mention them."
    hints: str = "Answers in this benchmark are brief. Common ones, by type of question:"
    hint: str = "{type}: {answers}"

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        for name, field in type(self).model_fields.items():
            if isinstance(field.default, str):
                used, needed = (set(_PLACEHOLDER.findall(text)) for text in (getattr(self, name), field.default))
                # An instruction may place the question and situation itself.
                allowed = needed | ({"question", "situation"} if name in INSTRUCTIONS else set())
                if missing := needed - used:
                    raise ValueError(f'"{name}" must contain {{{min(missing)}}}')
                if unknown := used - allowed:
                    raise ValueError(f'"{name}" has no placeholder {{{min(unknown)}}}')
        return self

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a TOML or JSON file that holds the fields to replace."""
        path = Path(path)
        try:
            given = read_json(path) if path.suffix.lower() == ".json" else tomllib.loads(read_text(path))
            return cls.model_validate({k.lower(): v for k, v in given.items()} if isinstance(given, dict) else given)
        except tomllib.TOMLDecodeError as error:
            raise SpatioRouteError(f"{path} is not valid TOML: {error}.") from error
        except ValidationError as error:
            raise SpatioRouteError(f"{path}: {explain(error)}. The keys are: {', '.join(cls.model_fields)}.") from error


# SpatioRoute-R's routing table.
ROUTES = {
    "What": "details_scene",
    "Is": "step_by_step",
    "How": "details_scene",
    "Can": "scene_understanding",
    "Which": "details_scene",
    "Others": "instruction_focused",
}
INSTRUCTIONS = {"fixed", *ROUTES.values()}


def fill(template: str, **values: str) -> str:
    """Fills placeholders in one pass, so that braces in a value stay text."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def from_template(prompts: Prompts, template: str, question: str, situation: str, instruction: str = "") -> str:
    """A template, the situation, a router's instruction and the question. A template may place those two itself."""
    lines = [fill(template, question=question, situation=situation)]
    if situation and "{situation}" not in template:
        lines.append(fill(prompts.situation, situation=situation))
    lines.append(instruction)
    if "{question}" not in template:
        lines.append(fill(prompts.question, question=question))
    return "\n".join(filter(None, lines))
