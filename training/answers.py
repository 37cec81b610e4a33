"""Fits what the solver learns from people's answers: which thing they name, colour names, and the confidence.

python training/answers.py DATA. It uses SQA3D val without the scenes that are set aside, and for how
often people mention each kind of thing, the training situations. It stores no question and no answer.
"""

import contextlib
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from cases import guess, load_questions
from data import train_situations
from matplotlib.colors import XKCD_COLORS, to_rgb

from spatioroute.evals.scoring.matching import exact
from spatioroute.fitted import load_weights, save_weights
from spatioroute.language.spelling import find_names
from spatioroute.language.words import split_words
from spatioroute.mapping.names import canonical
from spatioroute.mapping.supplied import read_maps
from spatioroute.reasoning.confidence import CALIBRATED
from spatioroute.reasoning.config import SolverConfig
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.grounding import colors
from spatioroute.reasoning.measuring.naming import compute_salience
from spatioroute.reasoning.queries import op_of

SHARED_FEATURES = 7
SURVEY_WEIGHT = 0.15  # Of a colour from the xkcd survey, against one from a scan. Scans have few bright colours.


def minimise(loss, start, penalty):
    """Return the weights that minimise a loss, held near where they start."""
    start = torch.tensor(start, dtype=torch.float64)
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=150, line_search_fn="strong_wolfe")

    def step():
        optimiser.zero_grad()
        total = loss(weights) + (torch.as_tensor(penalty) * (weights - start) ** 2).sum()
        total.backward()
        return total

    optimiser.step(step)
    return weights.detach().numpy()


def fit_salience(maps):
    """Return for each name the log of how often a situation mentions it where the room has one."""
    rooms, present, mentioned = read_maps(Path(maps, "annotated_train.json")), Counter(), Counter()
    for row in train_situations(maps):
        present.update(set(rooms[row["scene"]].names))
        mentioned.update(
            {name for _, name in find_names(split_words(row["situation"]))} & set(rooms[row["scene"]].names)
        )
    names = ["object", *sorted(name for name, count in present.items() if count >= 100 and name != "object")]
    rates = np.log([(mentioned[name] + 4) / (present[name] + 100) for name in names]) + 2.5
    return names, np.array([-0.7, *rates[1:]])


def fit_ranking(cases, related):
    found = []
    for object_map, asker, query, item in cases:
        if op_of(question := query.questions[0]) == "name":
            with contextlib.suppress(Unmeasurable):
                grounder = Evaluator(object_map, asker, query.stance).start(lenient=True)
                things, features, by_anchor = compute_salience(grounder, question.args[0])
                right = [object_map.names[index] == canonical(item.answers[0]) for index in things.indices]
                if by_anchor == related and any(right):
                    found.append(tuple(map(torch.tensor, (features[::8], right, grounder.viewpoint.weights[::8]))))

    def loss(weights):
        return -sum(
            ((f @ weights).softmax(1)[:, right].sum(1) @ odds / odds.sum() + 0.01).log() for f, right, odds in found
        )

    start = [1.0, -1, -0.5, 0.3, 0, 1, 0.5, 0, 0]
    return minimise(loss, start, [30.0] + [1] * (len(start) - 1))  # A thing that does not fit must stay unlikely.


def fit_color_names(cases):
    rows = [(255 * np.array(to_rgb(code)), name[5:].split()[-1], SURVEY_WEIGHT) for name, code in XKCD_COLORS.items()]
    rows += [
        (np.full(3, level), name, 1)
        for name, levels in {"black": (0, 15, 30), "grey": (110, 128), "white": (215, 235, 255)}.items()
        for level in levels
    ]
    for object_map, asker, query, item in cases:
        if op_of(question := query.questions[0]) == "color":
            with contextlib.suppress(Unmeasurable):
                index = Evaluator(object_map, asker, query.stance).start(lenient=True).pick_likeliest(question.args[0])
                rows.append((object_map.objects[index].rgb, item.answers[0].replace("gray", "grey").split()[-1], 1))
    rgb, names, counts = zip(*(row for row in rows if row[1] in colors.NAMES), strict=True)
    features, wanted = (
        torch.tensor(colors.compute_features(np.array(rgb))),
        [colors.NAMES.index(name) for name in names],
    )

    def loss(weights):
        return -((features @ weights).softmax(1)[range(len(wanted)), wanted] + 0.01).log() @ torch.tensor(
            counts, dtype=torch.float64
        )

    return minimise(loss, np.zeros((features.shape[1], len(colors.NAMES))), 0.05)


def fit_confidence(cases):
    features, right = [], []
    for case in cases:
        if (measurement := guess(case, SolverConfig())) and measurement.wording_features is not None:
            features.append(measurement.wording_features)
            right.append(exact(measurement.answer, case[3].answers))
    features, right = torch.tensor(np.array(features)), torch.tensor(right, dtype=torch.float64)
    loss = torch.nn.BCEWithLogitsLoss(reduction="sum")
    return minimise(
        lambda w: loss(features @ w, right),
        np.zeros(features.shape[1]),
        [0.1] * SHARED_FEATURES + [1.0] * len(CALIBRATED) + [8.0] * len(CALIBRATED),
    )


def main(data):
    placed, on_detected, posed = (load_questions(data, kind) for kind in ("annotated", "mask3d", "posed"))
    names, rates = fit_salience(Path(data, "maps"))
    arrays = {
        "salience": rates,
        "color": np.zeros((9, len(colors.NAMES))),
        "confidence": np.zeros(SHARED_FEATURES + 2 * len(CALIBRATED)),
    }

    def save():
        save_weights(colors.WEIGHTS, arrays, names)
        load_weights.cache_clear()

    save()
    arrays["color"] = fit_color_names(posed)
    save()
    arrays |= {"directed": fit_ranking(placed + posed, False), "related": fit_ranking(placed + posed, True)}
    save()
    arrays["confidence"] = fit_confidence(placed + on_detected + posed[::2])
    save()
    print({name: arrays[name][:9].round(2).tolist() for name in ("directed", "related", "confidence")})


if __name__ == "__main__":
    main(*sys.argv[1:])
