"""Fits the model that places the asker, on SQA3D's training situations and their rooms' annotated boxes.

python training/placing.py MAPS, where MAPS holds situations_train.jsonl and annotated_train.json.

It learns to score the true pose above the other headings there, and above all headings at other positions. Each room
is also shown mirrored, and as a detector might map it: with no walls, and with objects missing or misnamed.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from data import train_situations
from torch import nn

from spatioroute.fitted import save_weights
from spatioroute.language import clues
from spatioroute.mapping.names import STRUCTURE, kinds, match
from spatioroute.mapping.supplied import read_maps
from spatioroute.reasoning.placing import model as placing
from spatioroute.reasoning.placing.layout import BY_HEADING, GAPS, HEADINGS, OPEN, ORDERS, WALLED, Layout
from spatioroute.reasoning.samples import wrap

EPOCHS, BATCH, RATE, DECAY = 32, 48, 4e-3, 0.05
WORD, STATE, HIDDEN, CLASS = 64, 96, 128, 32
POSITIONS, NEARBY = 32, 10  # Scored for each situation: the true one, some near it, and the rest from anywhere.
NEARBY_METRES = 0.8
LEAST_USES = 4  # Of a word or a name, for it to have a vector of its own.
AUGMENTED_WEIGHT = 0.7  # SQA3D's rewritten situations fit their pose less well than the first ones.
MIRRORED = {f"{hour} o'clock": f"{12 - hour} o'clock" for hour in range(1, 12)} | {
    f"{side}{ending}": f"{other}{ending}"
    for side, other in (("left", "right"), ("right", "left"))
    for ending in ("", "most", "hand")
}
NO_DIRECTION_AFTER = (
    "in",
    "behind",
    "next",
    "beside",
    "by",
    "under",
    "above",
    "ahead",
    "now",
)  # As in "right behind me".
random = np.random.default_rng(0)


class Placer(nn.Module):
    """language/clues.py and reasoning/placing/model.py run the same sums in numpy."""

    def __init__(self, words, classes):
        super().__init__()
        size = len(GAPS) * 2 * len(ORDERS)
        self.embedding, self.classes = nn.Embedding(words, WORD), nn.Embedding(classes, CLASS)
        self.gru = nn.GRU(WORD, STATE, batch_first=True, bidirectional=True)
        self.mention, self.context = nn.Linear(4 * STATE + WORD, HIDDEN), nn.Linear(2 * STATE, CLASS)
        self.clue_terms, self.idle = nn.Linear(HIDDEN, size), nn.Linear(HIDDEN, 1)
        self.scenery, self.scenery_terms = nn.Linear(CLASS, CLASS), nn.Linear(CLASS, size)
        self.match = nn.Parameter(torch.tensor([0, -2, -1, -0.3, 0]))
        self.drop = nn.Dropout(0.25)
        with torch.no_grad():
            for weight in (self.embedding.weight, self.classes.weight):
                weight *= 0.3
            for layer in (self.clue_terms, self.scenery_terms):
                layer.weight *= 0.05
                layer.bias.zero_()

    def forward(self, batch):
        words = self.drop(self.embedding(batch["words"]))
        packed = nn.utils.rnn.pack_padded_sequence(words, batch["lengths"], batch_first=True, enforce_sorted=False)
        states = nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0], batch_first=True, padding_value=-1)[0]
        whole = states.amax(dim=1)
        owner, place, name = batch["mentions"].T
        around = torch.cat([states[owner, place], self.embedding(name), whole[owner]], dim=1)
        meanings = self.drop(self.mention(self.drop(around)).relu())
        context = self.context(self.drop(whole)).tanh()

        def weighted(weights, objects):
            by_gap = batch["shares"][objects] @ weights.view(len(weights), len(GAPS), -1)
            return torch.view_as_real(
                torch.view_as_complex(by_gap.unflatten(2, (-1, 2))) * batch["terms"][objects]
            ).flatten(2)

        by_heading = torch.from_numpy(BY_HEADING)
        scenery = self.scenery(self.classes(batch["classes"]) * (1 + context[batch["owners"]])).relu()
        each = weighted(self.scenery_terms(self.drop(scenery)), slice(None))
        scores = each.new_zeros(len(whole), *each.shape[1:]).index_add(0, batch["owners"], each) @ by_heading
        mention, objects, level = batch["pairs"].T
        odds = (weighted(self.clue_terms(meanings)[mention], objects) @ by_heading).clamp(max=30) + self.match[
            level, None, None
        ]
        totals = self.idle(meanings).exp()[..., None].expand(-1, *odds.shape[1:]).index_add(0, mention, odds.exp())
        return scores.index_add(0, owner, totals.log())


def as_detected(room):
    """Names and boxes, roughly as a 3D segmenter gets them wrong."""
    names = np.array(room.names, object)
    kept = np.array([name not in STRUCTURE for name in names]) & (random.random(len(names)) > 0.18)
    for number in np.flatnonzero(random.random(len(names)) < 0.12):
        names[number] = next(iter(kinds(names[number])), None) or random.choice(names[kept] if kept.any() else names)
    kept |= not kept.any()
    shift = random.normal(0, 0.04, room.low.shape)
    return list(names[kept]), (room.low + shift)[kept], (room.high + shift)[kept]


def example(row, room, symbols, classes, varied=True):
    names, low, high = as_detected(room) if varied and random.random() < 0.5 else (room.names, room.low, room.high)
    (x, y, heading), tokens = row["pose"], row["tokens"]
    if varied and random.random() < 0.5:
        low, high = low.copy(), high.copy()
        low[:, 1], high[:, 1], y, heading = -high[:, 1], -low[:, 1].copy(), -y, -heading
        tokens = mirror(tokens)
    layout = Layout.of(names, low, high)
    reach = layout.halves[-1] + placing.MARGIN
    nearby = random.normal((x, y), NEARBY_METRES, (NEARBY, 2))
    positions = np.vstack(
        [[x, y], nearby, layout.centres[-1] + reach * random.uniform(-1, 1, (POSITIONS - NEARBY - 1, 2))]
    )
    # Positions near the truth are drawn more often, which the scores must not learn.
    near = np.exp(-((positions - (x, y)) ** 2).sum(axis=1) / 2 / NEARBY_METRES**2) / (2 * np.pi * NEARBY_METRES**2)
    density = NEARBY * near + (POSITIONS - NEARBY) / (4 * reach.prod())
    target = np.exp(-0.5 * (wrap(HEADINGS - heading) / 7) ** 2)
    words = [symbols[clues.choose_symbol(token, symbols)] for token in tokens]
    return {
        "words": np.where(random.random(len(words)) < 0.05 * varied, 0, words),
        "mentions": [(place, words[place]) for place in row["mentions"]],
        "pairs": [
            (n, o, level)
            for n, place in enumerate(row["mentions"])
            for o, name in enumerate(layout.names)
            if (level := match(tokens[place].text, name))
        ],
        "classes": [placing.class_of(name, classes) for name in layout.names],
        "features": layout.features(positions),
        "density": np.log(density),
        "target": target / target.sum() * (AUGMENTED_WEIGHT if row["augmented"] else 1),
    }


def mirror(tokens):
    """Return a situation's tokens as they would be in a mirrored room."""
    texts = ["", *(token.text for token in tokens), ""]
    return [
        token
        if token.is_name or (after in NO_DIRECTION_AFTER and before not in ("my", "on", "to"))
        else clues.Token(MIRRORED.get(token.text, token.text))
        for before, token, after in zip(texts, tokens, texts[2:], strict=False)
    ]


def collated(examples):
    mentions, pairs, objects = [], [], 0
    for number, one in enumerate(examples):
        pairs += [(len(mentions) + n, objects + o, level) for n, o, level in one["pairs"]]
        mentions += [(number, *mention) for mention in one["mentions"]]
        objects += len(one["classes"])
    shares, terms = (
        torch.from_numpy(np.concatenate(parts)) for parts in zip(*(one["features"] for one in examples), strict=True)
    )
    return {
        "words": nn.utils.rnn.pad_sequence([torch.tensor(one["words"]) for one in examples], batch_first=True),
        "lengths": [len(one["words"]) for one in examples],
        "mentions": torch.tensor(mentions),
        "pairs": torch.tensor(pairs),
        "classes": torch.tensor([number for one in examples for number in one["classes"]]),
        "owners": torch.tensor([number for number, one in enumerate(examples) for _ in one["classes"]]),
        "shares": shares,
        "terms": terms,
        **{
            key: torch.tensor(np.array([one[key] for one in examples]), dtype=torch.float32)
            for key in ("density", "target")
        },
    }


def save(model, symbols, classes):
    arrays = {name: value.detach().numpy() for name, value in model.state_dict().items()}
    reading = {"embedding": arrays.pop("embedding.weight")}
    for way, ending in (("forward", "l0"), ("backward", "l0_reverse")):
        for ours, theirs in (("input", "ih"), ("state", "hh")):
            reading |= {
                f"{way}_{ours}.{part}": arrays.pop(f"gru.{part}_{theirs}_{ending}") for part in ("weight", "bias")
            }
    reading |= {name: arrays.pop(name) for name in list(arrays) if name.startswith(("mention.", "context."))}
    save_weights(clues.WEIGHTS, reading, list(symbols))
    save_weights(placing.WEIGHTS, {"classes": arrays.pop("classes.weight"), **arrays}, list(classes))


def common(counts, *first):
    names = dict.fromkeys([*first, *(name for name, uses in counts.most_common() if uses >= LEAST_USES)])
    return {name: number for number, name in enumerate(names)}


def main(maps):
    torch.manual_seed(0)
    rooms, rows = read_maps(Path(maps, "annotated_train.json")), train_situations(maps)
    for row in rows:
        row["tokens"] = clues.split_tokens(row["situation"])
        row["mentions"] = clues.find_mentions(row["tokens"])
    rows = [row for row in rows if row["mentions"]]
    used = Counter(clues.choose_symbol(token) for row in rows for token in row["tokens"])
    symbols = common(used, clues.UNKNOWN_WORD, clues.UNKNOWN_NAME)
    classes = common(Counter(name for room in rooms.values() for name in set(room.names)), "object", WALLED, OPEN)
    model = Placer(len(symbols), len(classes))
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, total_steps=EPOCHS * (len(rows) // BATCH), pct_start=0.1
    )
    for epoch in range(EPOCHS):
        losses = []
        for numbers in random.permutation(len(rows))[: len(rows) // BATCH * BATCH].reshape(-1, BATCH):
            batch = collated([example(rows[n], rooms[rows[n]["scene"]], symbols, classes) for n in numbers])
            scores = model(batch) - batch["density"][..., None]
            loss = -((scores[:, 0] - scores.logsumexp(dim=(1, 2))[:, None]) * batch["target"]).sum(dim=1).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 2)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1}: loss {np.mean(losses):.3f}", flush=True)
        save(model, symbols, classes)


if __name__ == "__main__":
    main(*sys.argv[1:])
