"""Writes the usual sizes, heights, neighbours and numbers of things, from the boxes of SQA3D's training rooms.

python training/priors.py MAPS, where MAPS holds annotated_train.json. Only fitted statistics are stored, and no box.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

from spatioroute.fitted import save_weights
from spatioroute.mapping import priors
from spatioroute.mapping.names import STRUCTURE
from spatioroute.mapping.supplied import read_maps

LEAST = 4  # Boxes of a name.
SMOOTHING = 20  # Imagined boxes of each name, with average neighbours.
COMPONENTS, BOXES_EACH = 4, 12  # A mixture has at most this many Gaussians, and at most one for so many boxes.
HIDINGS = 4  # How often each room is used, with other names hidden.
LEAST_SPREAD = 0.02  # Of a Gaussian, in every direction.


def fit_mixture(rows):
    """Return the shares (components,), means (components, 4) and Cholesky factors (components, 4, 4), by EM."""
    count, random, fits = np.clip(len(rows) // BOXES_EACH, 1, COMPONENTS), np.random.default_rng(0), []
    while not fits:
        for _ in range(5):
            belongs = softmax(-10 * ((rows[:, None] - random.choice(rows, count, replace=False)) ** 2).sum(2), axis=1)
            for _ in range(40):
                means = [np.average(rows, 0, own + 1e-12) for own in belongs.T]
                spreads = [
                    np.cov(rows.T, aweights=own + 1e-12, bias=True) + LEAST_SPREAD**2 * np.eye(4) for own in belongs.T
                ]
                logs = np.transpose(
                    [multivariate_normal.logpdf(rows, *own) for own in zip(means, spreads, strict=True)]
                )
                belongs = softmax(logs := logs + np.log(belongs.mean(axis=0) + 1e-12), axis=1)
            if (
                belongs.sum(axis=0).min() >= LEAST
            ):  # A Gaussian of fewer boxes would be little more than a copy of them.
                fits.append((logs.max(axis=1).sum(), belongs.mean(axis=0), means, np.linalg.cholesky(spreads)))
        count -= 1
    _, shares, means, factors = max(fits, key=lambda fit: fit[0])
    return [
        np.concatenate([own, np.zeros((COMPONENTS - len(own), *np.shape(own)[1:]))]) for own in (shares, means, factors)
    ]


def neighbours(rooms, names):
    near, totals = np.zeros((len(names), len(names))), np.zeros(len(names))
    for room in rooms:
        chosen = [number for number, name in enumerate(room.names) if name in names]
        labels = np.array([names.index(room.names[number]) for number in chosen], int)
        close = (room.gaps_between(chosen, chosen) < priors.NEAR) & ~np.eye(len(chosen), dtype=bool)
        np.add.at(near, labels, close @ np.eye(len(names))[labels] > 0)
        np.add.at(totals, labels, 1)
    by_chance = (near.sum(axis=0) + 1) / totals.sum()
    return np.log((near + SMOOTHING * by_chance) / (totals[:, None] + SMOOTHING) / by_chance)


def fit_presence(held):
    """Return the weights (names, names) and biases that foretell each name from the others in a room.

    `held` is (rooms, names). A third of the others are hidden at random, as a map misses some.
    """
    wanted = np.tile(held, (HIDINGS, 1))
    given = np.column_stack([wanted * (np.random.default_rng(0).random(wanted.shape) > 1 / 3), np.ones(len(wanted))])
    free, penalty = 1 - np.eye(given.shape[1], wanted.shape[1]), np.append(np.full(wanted.shape[1], HIDINGS * 2.0), 0)

    def loss(flat):
        weights = flat.reshape(free.shape) * free
        odds, pull = given @ weights, penalty[:, None] * weights
        slope = (given.T @ (expit(odds) - wanted) + pull) * free
        return (np.logaddexp(0, odds) - wanted * odds).sum() + (pull * weights).sum() / 2, slope.ravel()

    weights = minimize(loss, np.zeros(free.size), jac=True, method="L-BFGS-B").x.reshape(free.shape) * free
    return weights[:-1].T, weights[-1]


def main(maps):
    rooms, found = read_maps(Path(maps, "annotated_train.json")).values(), defaultdict(list)
    for room in rooms:
        for name, low, high in zip(room.names, room.low, room.high, strict=True):
            found[name].append(priors.measures(high - low, low[2] - room.floor))
    names = sorted(name for name, rows in found.items() if len(rows) >= LEAST and name not in STRUCTURE)
    shares, means, factors = zip(*(fit_mixture(np.array(found[name])) for name in names), strict=True)
    arrays = {
        "shares": np.array(shares),
        "means": np.array(means),
        "factors": np.array(factors),
        "counts": np.array([len(found[name]) for name in names]),
        "neighbours": neighbours(rooms, names),
    }
    counts = np.array([[room.names.count(name) for name in names] for room in rooms])
    arrays["presence"], arrays["presence_bias"] = fit_presence((counts > 0) * 1.0)
    arrays["repeats"] = 1 - ((counts > 0).sum(axis=0) + 2) / (counts.sum(axis=0) + 3)
    save_weights(priors.WEIGHTS, arrays, names)


if __name__ == "__main__":
    main(*sys.argv[1:])
