"""Fits how likely a scan's map is to be right about an answer, on questions that follow from true boxes.

python training/mapping.py SHARED SCAN..., with scans that are not set aside. It stores a dozen weights.
"""

import contextlib
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from spatioroute import SpatialAgent
from spatioroute.fitted import save_weights
from spatioroute.graph.asking import prepare_evaluator
from spatioroute.language.conversation import read_question
from spatioroute.reasoning.confidence import MAP_WEIGHTS
from spatioroute.reasoning.errors import Unmeasurable

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from truth import Truth

PENALTY = 0.5


def collect(shared, scan):
    """Yield the features of each answer that the map gives, and whether it is right."""
    agent = SpatialAgent()
    opened = agent.rooms.get(scan)
    cameras = opened.mapped_scene.cameras
    for question in Truth(shared, scan).write_questions(cameras.poses[cameras.tracked]):
        if (reading := read_question(question.text)).understood:
            with contextlib.suppress(Unmeasurable):
                evaluator = prepare_evaluator(opened, agent.solver, [reading.query], question.pose)
                measurement = evaluator.answer(reading.query.questions[0])
                yield measurement.map_features, question.accepts(measurement.answer)


def fit_logistic(features, right):
    def loss(weights):
        return np.logaddexp(0, (1 - 2 * right) * (features @ weights)).sum() + PENALTY * weights[1:] @ weights[1:]

    return minimize(loss, np.zeros(features.shape[1])).x


def main(shared, *scans):
    features, right = map(np.array, zip(*(row for scan in scans for row in collect(shared, scan)), strict=True))
    weights = fit_logistic(features, right)
    save_weights(MAP_WEIGHTS, {"weights": weights}, [])
    print(f"{len(right)} answers, {right.mean():.0%} right. Weights: {weights.round(2).tolist()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
