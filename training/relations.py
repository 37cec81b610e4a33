"""Fits the evaluator's parameters, and prints the values for `SolverConfig`.

python training/relations.py DATA. It searches one parameter at a time, on the labelled queries of Nr3D and SQA3D val,
without the rooms that are set aside. A change is kept only if it gains several answers, since fewer is noise.
"""

import sys
from dataclasses import replace

from cases import answers_rightly, finds_target, load_descriptions, load_questions

from spatioroute.reasoning.config import SolverConfig

FROM_DESCRIPTIONS = (
    *("loose_gap_blur", "loose_size_blur", "loose_near_blur", "loose_floor", "loose_side_reach", "loose_same_side"),
    *("loose_centres", "front_open", "front_backed", "front_broad", "brightness_blur"),
)
FROM_QUESTIONS = (
    *("sideways", "lengthways", "narrow", "diagonal", "clock", "view", "girth", "sides_over_ends", "nearness"),
    *("count_range", "counted_presupposed", "presupposed"),
)
LEAST_GAIN = 4


def search(config, names, cases, is_right, factor):
    """Return the config after each parameter has been multiplied or divided by `factor` for as long as that gains."""
    best = sum(is_right(case, config) for case in cases)
    print(f"At the start: {best} of {len(cases)}", flush=True)
    for name in names:
        for step in (factor, 1 / factor):
            start = config
            while True:
                tried = replace(config, **{name: float(f"{getattr(config, name) * step:.2g}")})
                if (score := sum(is_right(case, tried) for case in cases)) < best + LEAST_GAIN:
                    break
                config, best = tried, score
            if config != start:
                break
        print(f"{name} = {getattr(config, name)}: {best}", flush=True)
    return config


def main(data):
    config = search(SolverConfig(), FROM_DESCRIPTIONS, load_descriptions(data), finds_target, 2)
    questions = load_questions(data, "annotated") + load_questions(data, "mask3d")
    print(search(config, FROM_QUESTIONS, questions, answers_rightly, 1.2))


if __name__ == "__main__":
    main(*sys.argv[1:])
