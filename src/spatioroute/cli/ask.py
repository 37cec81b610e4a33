"""`ask` and `graph`."""

import contextlib
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spatioroute.cli.console import note, print_json, printable, progress
from spatioroute.cli.options import POLICY_NAMES, Json, Options, SceneOption, Situation, shared
from spatioroute.errors import SetupError, SpatioRouteError

if TYPE_CHECKING:
    from spatioroute import Answer, Failure, SpatialAgent


@shared()
def ask(
    options: Options,
    scene: SceneOption,
    question: Annotated[str | None, typer.Argument(help="Without it, questions are read from stdin.")] = None,
    situation: Situation = "",
    pose: Annotated[
        str | None, typer.Option(metavar="X,Y,HEADING", help="Metres, and degrees anticlockwise from +x.")
    ] = None,
    policy: Annotated[
        str | None, typer.Option(help=f"{POLICY_NAMES}.  [default: geometry where it can measure, else route-r]")
    ] = None,
    show: Annotated[
        Path | None, typer.Option(help="Draw the asker and the answer on the map, in this image file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Answer questions about a scene."""
    from spatioroute import Question, SpatialAgent

    context = {"scene": scene, "situation": situation, "pose": _parse_pose(pose)}
    Question.of(context | {"question": "?" if question is None else question})
    agent = SpatialAgent(policy, **options)
    session = _Session(agent, context, as_json, show)
    with progress():
        if agent.policy.needs_scene:
            agent.workspace.scene(scene)
        if show and not agent.workspace.can_measure(scene):
            raise SpatioRouteError(f"--show draws on a map, and {scene} has no depth in metres. Supply --objects.")
        answer = None if question is None else agent.invoke(context | {"question": question})
    if answer:
        session.show(answer)
    elif _is_interactive():
        session.converse()
    elif not session.answer_pipe():
        raise typer.Exit(1)


@shared("reflect", "frames", "select", "poses")
def graph(options: Options, policy: Annotated[str, typer.Option(help=f"{POLICY_NAMES}.")] = "route-r") -> None:
    """Print a policy's graph as Mermaid. It loads no model."""
    from spatioroute import SpatialAgent

    print(SpatialAgent(policy, **options).graph.get_graph().draw_mermaid())


@dataclass
class _Session:
    agent: "SpatialAgent"
    context: dict[str, Any]
    as_json: bool
    picture: Path | None

    def show(self, answer: "Answer") -> None:
        said = answer.text if self.agent.policy.long else answer.answer
        if self.as_json:
            print_json(answer.model_dump(mode="json"), indent=None)
        else:
            print(" ".join(printable(said).split()), flush=True)
            if answer.evidence:
                note(f"  measured on the map from {answer.model}; {answer.evidence}")
        for remark in answer.notes:
            note(f"Note: {remark}")
        if self.picture:
            with progress():
                self._draw(answer, self.picture)

    def answer_pipe(self) -> bool:
        """One line out for each question in, even if it fails. True if none did."""
        from spatioroute import Failure

        fine = True
        for lines in _waiting_lines():
            with progress():
                outcomes = self.agent.batch(self.context | {"question": line} for line in lines)
            for outcome in outcomes:
                fine &= not isinstance(outcome, Failure)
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
            if self.agent.policy.long:
                history.append((line, answer.text))

    def _show_failure(self, failure: "Failure") -> None:
        print(failure.model_dump_json() if self.as_json else "", flush=True)
        note(f"Error: {failure.error}")

    def _draw(self, answer: "Answer", path: Path) -> None:
        from spatioroute.geometry.drawing import draw_map
        from spatioroute.geometry.objects import Object

        workspace = self.agent.workspace
        marked, scene = [Object(**found) for found in answer.objects], workspace.scene(answer.scene)
        objects = list(dict.fromkeys([*workspace.map(answer.scene).objects, *marked]))
        lines = (
            self.context["situation"],
            f"{answer.question}  →  {answer.answer}",
            answer.evidence or "(from the frames, not measured)",
        )
        title = "\n".join(textwrap.shorten(line, 85) for line in lines if line)
        draw_map(path, objects, scene.cameras if scene else None, title, answer.pose or self.context["pose"], marked)


def _parse_pose(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        x, y, heading = map(float, text.strip("()[] ").replace(";", " ").replace(",", " ").split())
    except ValueError as error:
        raise SpatioRouteError(f"--pose takes three numbers, such as 1.5,-0.2,90, not {text!r}.") from error
    return x, y, heading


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
        try:
            lines = [line for line in whole.decode("utf-8-sig").splitlines() if line.strip()]
        except UnicodeDecodeError as error:
            raise SpatioRouteError("The piped questions are not UTF-8.") from error
        if lines:
            yield lines
        if not chunk:
            return
