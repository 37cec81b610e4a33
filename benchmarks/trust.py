"""Asks questions that follow from true boxes of our own maps: how many are measured, and how many of those are right.

python benchmarks/trust.py SHARED SCAN... [--wrong], where SHARED holds score_map.py and data/. It also searches each
map for every true name, and for common names that are absent.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from langchain_core.language_models import FakeListChatModel
from truth import Truth

from spatioroute import SpatialAgent
from spatioroute.language.words import WORDS
from spatioroute.tools import scene_tools

DIGITS = {word: digits for digits, word in WORDS.items()}
RIGHT_OBJECT = 0.1  # The padded IoU from which a found object is the true one.


def ask(agent, scan, truth):
    """Yield each question about a scan with its answer, whether that was measured, and whether it is right."""
    cameras = agent.rooms.get(scan).mapped_scene.cameras
    for question in truth.write_questions(cameras.poses[cameras.tracked]):
        answer = agent.invoke({"scene": scan, "question": question.text, "pose": question.pose})
        measured = answer.source == "geometry" and not answer.reason
        yield question, answer, measured, question.accepts(DIGITS.get(answer.answer, answer.answer))


def search(agent, scan, truth):
    """Yield each name, whether it is present, whether anything was found, and whether the first is a right object."""
    (tool,) = (tool for tool in scene_tools(agent) if tool.name == "find_objects")
    for name in [*sorted(set(truth.names)), *truth.absent]:
        arguments = {"scene": Path(scan).name, "description": name}
        call = {"type": "tool_call", "id": "1", "name": tool.name, "args": arguments}
        found = (tool.invoke(call).artifact or {}).get("objects", [])
        right = found and any(truth.scorer.iou(found[0], truth.rows[own]) > RIGHT_OBJECT for own in truth.named(name))
        yield name, name in truth.names, bool(found), bool(right)


def report(rows):
    print("| Kind | Asked | Measured | Right, of those |\n|---|--:|--:|--:|")
    for kind in [*dict.fromkeys(row[0].kind for row in rows), "all"]:
        measured, right = np.array([row[2:] for row in rows if kind in ("all", row[0].kind)]).T
        precision = right[measured].sum() / max(measured.sum(), 1)
        print(f"| {kind} | {len(measured)} | {measured.mean():.0%} | {precision:.0%} |")
    rated = [(answer.confidence, right) for _, answer, measured, right in rows if measured and answer.confidence]
    if len(rated) >= 5:
        fifths = np.array_split(np.array(sorted(rated, key=lambda pair: pair[0])), 5)
        shown = ", ".join(f"{own[:, 0].mean():.0%}: {own[:, 1].mean():.0%}" for own in fifths)
        print(f"Confidence, and right, by fifth of the {len(rated)} measured answers that have one: {shown}")


def main(shared, *scans):
    answers, searches = defaultdict(list), defaultdict(list)
    for scan in (own for own in scans if own != "--wrong"):
        truth, agent = (
            Truth(shared, scan),
            SpatialAgent(data=Path(scan).parent, model=FakeListChatModel(responses=["unknown"])),
        )
        answers[truth.group] += (asked := list(ask(agent, scan, truth)))
        searches[truth.group] += (searched := list(search(agent, scan, truth)))
        for question, answer, measured, right in asked if "--wrong" in scans else ():
            if not (measured and right):
                print(
                    "WRONG" if measured else "DECLINED",
                    question.text,
                    question.answer,
                    answer.confidence,
                    answer.sentence,
                )
        if "--wrong" in scans:
            print(
                "Searches:", [(name, found) for name, there, found, right in searched if not right and (there or found)]
            )
    for group, rows in answers.items():
        print(f"\n{group}")
        report(rows)
        present, found, right = np.array([row[1:] for row in searches[group]]).T
        print(
            f"A right object comes first for {right.sum()} of {present.sum()} true names ({right[present].mean():.0%})."
        )
        print(f"Something is found for {found[~present].sum()} of {(~present).sum()} absent names.")


if __name__ == "__main__":
    main(*sys.argv[1:])
