"""Fits what the solver learns from people's answers: which thing they name, colour names, and the confidence.

python training/answers.py SQA3D_FOLDER MAPS. It uses SQA3D val without the scenes that are set aside, and for how
often people mention each kind of thing, the training situations. It stores no question and no answer.
"""

import contextlib
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from data import train_situations, val_questions
from matplotlib.colors import XKCD_COLORS, to_rgb

from spatioroute.evals.scoring.matching import exact
from spatioroute.fitted import load_weights, save_weights
from spatioroute.language.parsing.tokens import THING, tokens_of
from spatioroute.language.reader import read_question
from spatioroute.language.situation import read_situation
from spatioroute.mapping.names import canonical
from spatioroute.mapping.supplied import read_maps
from spatioroute.reasoning import colors
from spatioroute.reasoning.query import Kind
from spatioroute.reasoning.rules.naming import ranking_features
from spatioroute.reasoning.solve import CALIBRATED, solve, viewpoint
from spatioroute.reasoning.viewpoint import Unmeasurable

SHARED_FEATURES = 7
SURVEY_WEIGHT = 0.15  # Of a colour from the xkcd survey, against one from a scan. Scans have few bright colours.


def minimised(loss, start, penalty):
    """The weights that minimise a loss, held near where they start."""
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


def salience(maps):
    """For each name, the log of how often a situation mentions it where the room has one."""
    rooms, present, mentioned = read_maps(Path(maps, "annotated_train.json")), Counter(), Counter()
    for row in train_situations(maps):
        present.update(set(rooms[row["scene"]].names))
        mentioned.update(
            {t.value for t in tokens_of(row["situation"]) if t.tag == THING} & set(rooms[row["scene"]].names)
        )
    names = ["object", *sorted(name for name, count in present.items() if count >= 100 and name != "object")]
    rates = np.log([(mentioned[name] + 4) / (present[name] + 100) for name in names]) + 2.5
    return names, np.array([-0.7, *rates[1:]])


def ranking(cases, related):
    found = []
    for item, room, asker, reading in cases:
        query = reading.queries[0]
        if (
            query.kind == Kind.IDENTIFY
            and bool(query.things[0].relation and query.things[0].relation.anchors) == related
        ):
            with contextlib.suppress(Unmeasurable):
                view = viewpoint(room, asker, query.turn)
                chosen, _, features = ranking_features(view, query.things[0])
                if any(right := [room.names[number] == canonical(item.answers[0]) for number in chosen]):
                    found.append((torch.tensor(features[::8]), torch.tensor(right), torch.tensor(view.weights[::8])))

    def loss(weights):
        return -sum(
            ((f @ weights).softmax(1)[:, right].sum(1) @ odds / odds.sum() + 0.01).log() for f, right, odds in found
        )

    start = [1.0, -1, -0.5, 0.3, 0, 1, 0.5, 0, 0]
    return minimised(loss, start, [30.0] + [1] * (len(start) - 1))  # A thing that does not fit must stay unlikely.


def color_names(cases):
    rows = [(255 * np.array(to_rgb(code)), name[5:].split()[-1], SURVEY_WEIGHT) for name, code in XKCD_COLORS.items()]
    rows += [
        (np.full(3, level), name, 1)
        for name, levels in {"black": (0, 15, 30), "grey": (110, 128), "white": (215, 235, 255)}.items()
        for level in levels
    ]
    for item, room, asker, reading in cases:
        if reading.queries[0].kind == Kind.COLOR and isinstance(asker, tuple):
            with contextlib.suppress(Unmeasurable):
                view = viewpoint(room, asker)
                chosen, meant = view.meant(reading.queries[0].things[0])
                rows.append(
                    (
                        room.objects[chosen[view.mean(meant).argmax()]].rgb,
                        item.answers[0].replace("gray", "grey").split()[-1],
                        1,
                    )
                )
    rgb, names, counts = zip(*(row for row in rows if row[1] in colors.NAMES), strict=True)
    features, wanted = torch.tensor(colors.features(np.array(rgb))), [colors.NAMES.index(name) for name in names]

    def loss(weights):
        return -((features @ weights).softmax(1)[range(len(wanted)), wanted] + 0.01).log() @ torch.tensor(
            counts, dtype=torch.float64
        )

    return minimised(loss, np.zeros((features.shape[1], len(colors.NAMES))), 0.05)


def calibration(cases):
    features, right = [], []
    for item, room, asker, reading in (case for case in cases if case[3].queries[0].kind in CALIBRATED):
        with contextlib.suppress(Unmeasurable):
            solution = solve(room, reading.queries[0], asker, reading.loose)
            features.append(solution.features)
            right.append(exact(solution.verdict.answer, item.answers))
    features, right = torch.tensor(np.array(features)), torch.tensor(right, dtype=torch.float64)
    loss = torch.nn.BCEWithLogitsLoss(reduction="sum")
    return minimised(
        lambda w: loss(features @ w, right),
        np.zeros(features.shape[1]),
        [0.1] * SHARED_FEATURES + [1.0] * len(CALIBRATED) + [8.0] * len(CALIBRATED),
    )


def main(sqa3d, maps):
    items, truth = val_questions(sqa3d)[0], json.loads(Path(maps, "poses_val.json").read_text())
    annotated, detected = (read_maps(Path(maps, f"{kind}_val.json")) for kind in ("annotated", "mask3d"))
    read = [
        (item, reading)
        for item in sorted(items, key=lambda item: item.scene)
        if (reading := read_question(item.question)).queries
    ]
    placed, on_detected = (
        [(i, rooms[i.scene], read_situation(i.situation), r) for i, r in read] for rooms in (annotated, detected)
    )
    posed = [(item, annotated[item.scene], tuple(truth[item.key]), reading) for item, reading in read]
    names, rates = salience(maps)
    arrays = {
        "salience": rates,
        "color": np.zeros((9, len(colors.NAMES))),
        "confidence": np.zeros(SHARED_FEATURES + 2 * len(CALIBRATED)),
    }

    def save():
        save_weights(colors.WEIGHTS, arrays, names)
        load_weights.cache_clear()

    save()
    arrays["color"] = color_names(posed)
    save()
    arrays |= {"directed": ranking(placed + posed, False), "related": ranking(placed + posed, True)}
    save()
    arrays["confidence"] = calibration(placed + on_detected + posed[::2])
    save()
    print({name: arrays[name][:9].round(2).tolist() for name in ("directed", "related", "confidence")})


if __name__ == "__main__":
    main(*sys.argv[1:])
