"""People's labelled sentences with their references, from the rooms that may be tuned on."""

import json
import sys
from pathlib import Path

from data import set_aside_scenes, val_questions

from spatioroute.evals.scoring.matching import exact
from spatioroute.language.situation import build_situation, read_stance
from spatioroute.mapping.supplied import read_maps
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.queries import op_of, parse_query

sys.path.append(str(Path(__file__).with_name("parser")))
from pairs import read_labels


def load_descriptions(data):
    """Return Nr3D's descriptions as (map, labelled query, the target's index)."""
    labels, aside = read_labels(data), set_aside_scenes(Path(data, "sqa3d"))
    maps = read_maps(Path(data, "maps/annotated_val.json")) | read_maps(Path(data, "maps/annotated_train.json"))
    rows = [json.loads(line) for path in sorted(Path(data).glob("nr3d/*.jsonl")) for line in path.open()]
    return [
        (maps[row["scene"]], parse_query(labels["nr3d", row["id"]].query), row["target"])
        for row in sorted(rows, key=lambda row: row["scene"])
        if row["scene"] not in aside and ("nr3d", row["id"]) in labels
    ]


def load_questions(data, kind):
    """Return SQA3D's questions as (map, asker, labelled query, item).

    `kind` is "annotated" or "mask3d" for those maps and the situation's words, or "posed" for the true pose.
    """
    by_text = {pair.text.lower(): pair.query for (source, _), pair in read_labels(data).items() if source == "sqa3d"}
    maps = read_maps(Path(data, f"maps/{'mask3d' if kind == 'mask3d' else 'annotated'}_val.json"))
    poses, cases = json.loads(Path(data, "maps/poses_val.json").read_text()), []
    for item in sorted(val_questions(Path(data, "sqa3d"))[0], key=lambda item: item.scene):
        query = parse_query(by_text.get(item.question.lower(), "other"))
        if op_of(query.questions[0]) not in ("look", "other", "unsupported"):
            said = None if kind == "posed" else build_situation(read_stance(item.situation), item.situation)
            cases.append((maps[item.scene], said or tuple(poses[item.key]), query, item))
    return cases


def finds_target(case, config):
    object_map, query, target = case
    try:
        return Evaluator(object_map, None, query.stance, config).find(query.questions[0]).indices[0] == target
    except Unmeasurable:
        return False


def guess(case, config):
    """Return the measurement that `eval` would give for a question, or None."""
    object_map, asker, query, item = case
    for lenient in (False, True):
        try:
            return Evaluator(object_map, asker, query.stance, config).answer(query.questions[0], lenient, item.question)
        except Unmeasurable:
            continue
    return None


def answers_rightly(case, config):
    measurement = guess(case, config)
    return measurement is not None and exact(measurement.answer, case[3].answers)
