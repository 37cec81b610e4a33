"""Reads the parser's training pairs: our own examples, and the labels of people's sentences."""

import json
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from data import set_aside_scenes, train_situations, val_questions

HERE = Path(__file__).parent
KINDS = ("question", "description", "situation")
SLOT = re.compile(r"\$([A-Z_]+)\d?")
SHALLOW = 2  # Below this depth, only phrases that nest no other are drawn.


@dataclass(frozen=True)
class Pair:
    kind: str
    text: str
    query: str
    where: str  # The file and line that it comes from.


def read_examples():
    """Return the lines of all example files, by their heading."""
    sections = defaultdict(list)
    for path in sorted(HERE.glob("examples/*.txt")):
        heading = "question"
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            if match := re.fullmatch(r"\[(\w+)\]", line.strip()):
                heading = match[1]
            elif line.strip() and not line.startswith("#"):
                text, _, query = line.rpartition("=>")
                sections[heading].append(Pair(heading, text.strip(), query.strip(), f"{path.name}:{number}"))
    return sections


def expand(pair, sections, random, depth=0):
    """Return one plain pair for a line, with its alternatives picked and its phrases filled in."""
    text, query = pair.text, pair.query
    while "{" in text and (picked := re.sub(r"\{([^{}]*)\}", lambda m: random.choice(m[1].split("|")), text)) != text:
        text = picked
    filled = {}
    for slot in SLOT.finditer(text):
        lines = sections[slot[1]]
        flat = [line for line in lines if f"${slot[1]}" not in line.text] if depth >= SHALLOW else lines
        filled[slot[0]] = expand(random.choice(flat), sections, random, depth + 1)
    text = SLOT.sub(lambda slot: filled[slot[0]].text, text)
    query = SLOT.sub(lambda slot: filled[slot[0]].query, query)
    return Pair(pair.kind, " ".join(text.split()), query, pair.where)


def real_sentences(data):
    """Return the kind and text of each sentence that may be labelled, by source and id. No room set aside is in it."""
    data, aside = Path(data), set_aside_scenes(Path(data, "sqa3d"))
    nr3d = [json.loads(line) for path in sorted(data.glob("nr3d/*.jsonl")) for line in path.read_text().splitlines()]
    beacon = json.loads((data / "beacon3d/scannet_qa.json").read_text())
    openeqa = json.loads(next(data.glob("openeqa/*.json")).read_text())

    def usable(scene):
        return not any(room[:9] in scene for room in aside)  # Another scan of the same room is set aside too.

    return {
        "nr3d": {r["id"]: ("description", r["description"]) for r in nr3d if r["scene"] not in aside},
        "sqa3d": {item.key: ("question", item.question) for item in val_questions(data / "sqa3d")[0]},
        "beacon3d": {r["question_id"]: ("question", r["question"]) for r in beacon if usable(r["scene_id"])},
        "openeqa": {r["question_id"]: ("question", r["question"]) for r in openeqa if usable(r["episode_history"])},
        "situations": {str(n): ("situation", r["situation"]) for n, r in enumerate(train_situations(data / "maps"))},
    }


def read_labels(data):
    """Return the labelled pairs, by source and id. A file's source is its name, up to any hyphen."""
    sentences, pairs = real_sentences(data), {}
    for path in sorted(HERE.glob("labels/*.tsv")):
        source = path.stem.partition("-")[0]
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            key, query = line.split("\t")
            pairs[source, key] = Pair(*sentences[source][key], query, f"{path.name}:{number}")
    return pairs
