"""The true boxes of the real scans, and the questions whose answers follow from them.

The rules here use only the true boxes and the scorer's groups of like names, and nothing of the product's reasoning.
"""

import json
import runpy
from collections import Counter
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from spatioroute.geometry.boxes import Box, Boxes, triple

EACH_KIND = 24  # A room gets at most this many questions of each kind.
COMMON_NAMES = 60  # Absent names are taken from this many of the commonest in the training rooms.
NEXT_TO, APART = 0.3, 1.2  # Metres. Gaps in between are not asked about.
CLEARLY_NEARER = 0.5  # Metres by which the nearest of a kind must be nearer than the next.
CLEARLY_THAT_WAY = 30  # Degrees from a direction's middle.
WAYS = ("forward", "left", "backward", "right")
ARKIT_NAMES = {"tv_monitor": "tv", "washer": "washing machine"}


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    answer: str | float  # A word, or metres.
    pose: tuple | None = None

    def accepts(self, given):
        """A height may be off by 10 cm or a fifth, and a distance by 30 cm or a fifth."""
        if isinstance(self.answer, str):
            return given == self.answer
        if not (numbers := [float(word) for word in given.split() if word.replace(".", "").isdigit()]):
            return False
        leeway = max(0.1 if self.kind == "height" else 0.3, 0.2 * self.answer)
        return abs(numbers[0] - self.answer) <= leeway


class Truth:
    """The true things of one scan. `shared` holds score_map.py and data/."""

    def __init__(self, shared, scan):
        data, self.scorer = Path(shared, "data"), SimpleNamespace(**runpy.run_path(f"{shared}/score_map.py"))
        if annotation := next(Path(scan).glob("*_3dod_annotation.json"), None):
            self.group, self.given = "ARKitScenes", json.loads(annotation.read_text())
            self.rows = [self.scorer.from_arkit(row) for row in self.given["data"]]
            boxes = [_read_oriented(row["segments"]["obbAligned"]) for row in self.given["data"]]
            labelled = self.scorer.ARKIT_KINDS.split()
        else:
            rendered = Path(scan).name.startswith("room")
            self.group = "rendered" if rendered else "ScanNet"
            file = data / ("rooms/objects.json" if rendered else "maps/three_scans.json")
            self.given = json.loads(file.read_text())[Path(scan).name]
            self.rows = [row for row in self.given if row["name"] not in self.scorer.NOT_THINGS]
            boxes = [Box.between(row["min"], row["max"]) for row in self.rows]
            rooms = json.loads((data / "maps/annotated_train.json").read_text()).values()
            counts = Counter(row["name"] for room in rooms for row in room if row["name"] not in self.scorer.NOT_THINGS)
            labelled = [name for name, _ in counts.most_common(COMMON_NAMES)]
        self.boxes = Boxes.of(boxes)
        self.names = [_singular(ARKIT_NAMES.get(row["name"], row["name"])) for row in self.rows]
        self.kinds = [self.scorer.kind(name) for name in self.names]
        words = {word for name in self.names for word in name.split()}
        absent = (_singular(ARKIT_NAMES.get(name, name)) for name in labelled)
        # A name that is like a true one, or shares a word with one, is neither present nor absent.
        self.absent = sorted(
            {name for name in absent if self.scorer.kind(name) not in self.kinds and not words & {*name.split()}}
        )

    def named(self, name):
        """Return the true things that go by a name: a coffee table is a table."""
        return [index for index, own in enumerate(self.names) if f" {own}".endswith(f" {name}")]

    def is_plain(self, name):
        """Return whether people would agree on what goes by a name. With stools about, "chairs" is not plain."""
        alike = [index for index, kind in enumerate(self.kinds) if kind == self.scorer.kind(name)]
        return " " in name or all(f" {self.names[index]}".endswith(f" {name}") for index in alike) or self._own(name)

    def _own(self, name):
        """Return whether a name is not the general word of its group, as "stool" and "nightstand" are not."""
        return name != self.scorer.kind(name).split()[0]

    def write_questions(self, cameras):
        """Return the questions. Those that need a pose are asked from where the (n, 4, 4) cameras stood."""
        random, names = np.random.default_rng(0), sorted(filter(self.is_plain, set(self.names)))

        def sample(*groups):
            """Return up to `EACH_KIND` questions, with equally many from each group."""
            each = min(EACH_KIND // len(groups), *map(len, groups))
            return [group[index] for group in groups for index in random.permutation(len(group))[:each]]

        poses = [
            (*camera[:2, 3].round(2).tolist(), round(float(np.degrees(np.arctan2(camera[1, 2], camera[0, 2])))))
            for camera in random.permutation(cameras)[:3]
        ]
        from_poses = [question for pose in poses for name in names for question in self._ask_from(pose, name)]
        pairs = [question for pair in permutations(names, 2) for question in self._ask_of_pair(*pair)]

        def having(kind, answer=None):
            return [own for own in (*from_poses, *pairs) if own.kind == kind and answer in (None, own.answer)]

        return [
            *sample(*(
                [Question("presence", f"Is there {_article(name)}?", answer) for name in some]
                for some, answer in ((names, "yes"), (self.absent, "no"))
            )),
            *sample([Question("count", f"How many {_plural(n)} are there?", str(len(self.named(n)))) for n in names]),
            *sample(having("on", "yes"), having("on", "no")),
            *sample(having("next to", "yes"), having("next to", "no")),
            *sample([question for name in names for question in self._ask_height(name)]),
            *sample(having("distance"))[: EACH_KIND // 2],
            *sample(having("gap"))[: EACH_KIND // 2],
            *sample(having("direction")),
        ]  # fmt: skip

    def _ask_height(self, name):
        heights = self.boxes.sizes[self.named(name), 2]
        if heights.max() < 1.15 * heights.min():
            yield Question("height", f"How tall is the {name}?", float(heights.mean()))

    def _ask_from(self, pose, name):
        boxes = self.boxes[self.named(name)]
        gaps = boxes.gaps_from(np.array([pose[:2]]))[0]
        nearest, thing = int(gaps.argmin()), f"the nearest {name}" if len(boxes) > 1 else f"the {name}"
        yield Question("distance", f"How far is {thing} from me?", float(gaps[nearest]), pose)
        x, y = boxes.centres[nearest, :2] - pose[:2]
        quarters = (np.degrees(np.arctan2(y, x)) - pose[2]) / 90
        alone = np.count_nonzero(gaps < gaps[nearest] + CLEARLY_NEARER) == 1
        if alone and gaps[nearest] > NEXT_TO and 90 * abs(quarters - round(quarters)) < CLEARLY_THAT_WAY:
            yield Question("direction", f"Which way is {thing}?", WAYS[round(quarters) % 4], pose)

    def _ask_of_pair(self, first, second):
        if self.scorer.kind(first) == self.scorer.kind(second):
            return
        things, anchors = self.boxes[self.named(first)], self.boxes[self.named(second)]
        anchor = f"the {second}" if len(anchors) == 1 else _article(second)
        gap = float(things.gaps(anchors).min())
        over = anchors.padded(0.05).shared_areas(things) / things.sizes[:, :2].prod(axis=1)
        rise = things.bottoms - anchors.tops[:, None]
        rests = (over > 0.7) & (rise < 0.1) & (rise > -0.3) & (things.bottoms > anchors.bottoms[:, None] + 0.2)
        smaller = things.sizes[:, :2].prod(axis=1).max() < anchors.sizes[:, :2].prod(axis=1).min()
        raised = things.bottoms.min() > self.boxes.bottoms.min() + 0.3
        if rests.any() or (smaller and raised and anchors.sizes[:, :2].min() > 0.3 and over.max() < 0.1):
            yield Question("on", f"Is there {_article(first)} on {anchor}?", "yes" if rests.any() else "no")
        level = (rise < 0) & (things.tops > anchors.bottoms[:, None])
        beside = (anchors.gaps(things) < NEXT_TO) & (over < 0.3) & level
        if beside.any() or gap > APART:
            yield Question("next to", f"Is there {_article(first)} next to {anchor}?", "yes" if beside.any() else "no")
        if len(things) == len(anchors) == 1 and first < second and gap > NEXT_TO:
            yield Question("gap", f"How far is the {first} from the {second}?", gap)


def _read_oriented(given):
    axes, lengths = np.reshape(given["normalizedAxes"], (3, 3)), np.array(given["axesLengths"])
    upward = int(np.abs(axes[:, 2]).argmax())
    first, second = (axis for axis in range(3) if axis != upward)
    yaw = float(np.degrees(np.arctan2(axes[first, 1], axes[first, 0])))
    return Box(triple(given["centroid"]), triple(lengths[[first, second, upward]]), yaw)


def _singular(name):
    return name if name.endswith(("ss", "clothes")) else name.removesuffix("s")


def _plural(name):
    if name.endswith(("lf", "ty")):
        return name[:-1] + ("ves" if name.endswith("lf") else "ies")
    return name + ("es" if name.endswith(("x", "ch", "sh")) else "s")


def _article(name):
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
