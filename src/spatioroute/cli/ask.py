"""`ask` and `graph`."""

import contextlib
import sys
import textwrap
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spatioroute.cli.console import note, note_tool_calls, print_json, progress, say
from spatioroute.cli.options import JUDGING, POLICY_NAMES, Force, Json, Options, SceneOption, Situation, shared
from spatioroute.errors import SetupError, SpatioRouteError
from spatioroute.files import MAX_TEXT_BYTES, decode

if TYPE_CHECKING:
    from spatioroute import Answer, Failure, SpatialAgent
    from spatioroute.outputs import Outputs


@shared(but=JUDGING)
def ask(
    options: Options,
    scene: SceneOption,
    question: Annotated[str | None, typer.Argument(help="Without it, questions are read from stdin.")] = None,
    situation: Situation = "",
    pose: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,HEADING",
            help="Metres, and degrees anticlockwise from +x. Or a position and a quaternion, a matrix, or JSON.",
        ),
    ] = None,
    axes: Annotated[str | None, typer.Option(help="Of a --pose with a rotation: opencv, opengl, ros or unity.")] = None,
    height: Annotated[float | None, typer.Option(help="Of an X,Y,HEADING, in metres. It picks a storey.")] = None,
    policy: Annotated[str | None, typer.Option(help=f"{POLICY_NAMES}.  [default: geometry]")] = None,
    show: Annotated[
        Path | None, typer.Option(help="Draw the asker and the answer on the map, in this image file.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Answer questions about a scene."""
    from spatioroute import Question, SpatialAgent
    from spatioroute.outputs import Outputs

    stated = {key: value for key, value in {"axes": axes, "height": height}.items() if value is not None}
    if stated and (pose is None or "{" in pose):
        raise SpatioRouteError("--axes and --height go with a --pose of plain numbers.")
    context = {"scene": scene, "situation": situation, "pose": {"pose": pose, **stated} if stated else pose}
    Question.of(context | {"question": "?" if question is None else question})
    agent = SpatialAgent(policy, **options)
    with progress():
        room = agent.rooms.get(scene) if agent.policy.needs_scene or show else None
        source = room.scene if room else None
        if agent.policy.uses_map and agent.rooms.supplied:
            agent.rooms.supplied.of(scene)
        outputs = Outputs(force, [options.get("objects"), options.get("prompts"), *(source.files if source else ())])
        outputs.check(*filter(None, [show]))
        session = _Session(agent, context, as_json, show, outputs)
        if show and room and not room.can_measure:
            raise SpatioRouteError(f"--show draws on a map, and {scene} cannot be mapped. Supply --objects.")
        answer = None if question is None else agent.invoke(context | {"question": question})
    if answer:
        session.show(answer)
    elif _is_interactive():
        session.converse()
    elif not session.answer_pipe():
        raise typer.Exit(1)


@shared("reflect", "frames", "select", "poses")
def graph(options: Options, policy: Annotated[str, typer.Option(help=f"{POLICY_NAMES}.")] = "geometry") -> None:
    """Print a policy's graph as Mermaid. It loads no model."""
    from spatioroute import SpatialAgent

    say(SpatialAgent(policy, **options).graph.get_graph().draw_mermaid())


@dataclass
class _Session:
    agent: "SpatialAgent"
    context: dict[str, Any]
    as_json: bool
    picture: Path | None
    outputs: "Outputs"

    def show(self, answer: "Answer") -> None:
        said = answer.sentence if self.agent.policy.long else answer.answer
        if self.as_json:
            print_json(answer.model_dump(mode="json"), indent=None)
        else:
            say(" ".join(said.split()))
            if not self.agent.policy.long and answer.sentence != answer.text:
                note(answer.sentence)
            if answer.source == "geometry" and not answer.reason:
                note(f"  understood as {answer.query}")
                note(f"  measured on the map from {answer.model}; {answer.evidence}")
            note_tool_calls(answer.tool_calls)
        for remark in answer.notes:
            note(f"Note: {remark}")
        if self.picture:
            with progress():
                self._draw(answer, self.picture)

    def answer_pipe(self) -> bool:
        """One line out for each question in, even if it fails. True if none did."""
        from spatioroute import Failure
        from spatioroute.language.conversation import REMEMBERED

        fine = True
        history: deque[tuple[str, str]] = deque(maxlen=REMEMBERED)
        for lines in _waiting_lines():
            for group in self._split_at_follow_ups(lines):
                questions = [self.context | {"question": line} for line in group]
                questions[0]["history"] = tuple(history) if self._follows_on(group[0]) else ()
                with progress():
                    outcomes = self.agent.batch(questions)
                for line, outcome in zip(group, outcomes, strict=True):
                    fine &= not isinstance(outcome, Failure)
                    history.append((line, getattr(outcome, "text", "")))
                    self._show_failure(outcome) if isinstance(outcome, Failure) else self.show(outcome)
        return fine

    def converse(self) -> None:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - gives input() its history and editing.
        note("Ask about the room. `/at TEXT` says where you are now. Ctrl-D ends.")
        history: list[tuple[str, str]] = []
        for line in _typed_lines():
            if line.startswith("/at"):
                self.context |= {"situation": line.removeprefix("/at"), "pose": None}
                continue
            try:
                with progress():
                    answer = self.agent.invoke(self.context | {"question": line, "history": history})
            except SetupError:
                raise
            except SpatioRouteError as error:
                note(f"Error: {error}")
                continue
            self.show(answer)
            if self.agent.policy.long or self.agent.policy.uses_map:
                history.append((line, answer.text))

    def _follows_on(self, line: str) -> bool:
        from spatioroute.language.conversation import follows_on

        return self.agent.policy.geometry and follows_on(self.agent.parser("question", line.strip()))

    def _split_at_follow_ups(self, lines: list[str]) -> Iterator[list[str]]:
        """Cut before each follow-up, which needs the answers before it."""
        starts = [number for number, line in enumerate(lines) if not number or self._follows_on(line)]
        return (lines[start:end] for start, end in pairwise([*starts, len(lines)]))

    def _show_failure(self, failure: "Failure") -> None:
        print_json(failure.model_dump(), indent=None) if self.as_json else say("")
        note(f"Error: {failure.error}")

    def _draw(self, answer: "Answer", path: Path) -> None:
        from spatioroute.mapping.drawing import draw_map
        from spatioroute.mapping.objects import Object
        from spatioroute.store.asker import locate_asker

        opened = self.agent.rooms.get(answer.scene)
        marked = [Object(**found) for found in answer.objects]
        room = opened.map(find=[found.name for found in marked if found.frames])
        room, pose = locate_asker(opened, room, self.context["pose"])
        lines = (
            self.context["situation"],
            f"{answer.question}  →  {answer.answer}",
            answer.sentence if answer.source != "vlm" else "(from the frames, not measured)",
        )
        title = "\n".join(textwrap.shorten(line, 300) for line in lines if line)
        self.outputs.write({path: draw_map(room, title, answer.pose or pose, marked, answer.route or (), path.suffix)})


def _is_interactive() -> bool:
    return sys.stdin.isatty()


def _typed_lines() -> Iterator[str]:
    with contextlib.suppress(EOFError):
        while True:
            if line := input("> " if sys.stdout.isatty() else "").strip():
                yield line


def _waiting_lines() -> Iterator[list[str]]:
    """The whole lines that have arrived, so that a file is batched and a live pipe is never kept waiting."""
    rest = b""
    while True:
        chunk = sys.stdin.buffer.read1(2**16)  # type: ignore[union-attr]
        whole, _, rest = (rest + (chunk or b"\n")).rpartition(b"\n")
        rest = rest[: 2**17]  # Past the limit of a question anyway.
        if chunk and b"\0" in whole:  # UTF-16, whose lines cannot be told apart until all of it is decoded.
            whole, rest, chunk = whole + b"\n" + rest + sys.stdin.buffer.read(MAX_TEXT_BYTES), b"", b""
        if lines := [line for line in decode(whole, "The piped input").splitlines() if line.strip()]:
            yield lines
        if not chunk:
            return
