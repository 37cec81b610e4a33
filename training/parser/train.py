"""Trains the parser, and writes its files into the package.

python training/parser/train.py [DATA]. DATA is the folder of data sets; without it, only our own examples are used.
"""

import argparse
import json
import random
import time
import zlib
from collections import Counter
from pathlib import Path

import torch
from augment import Sample, add_politeness, find_spans, normalise, vary
from model import Decoder, Encoder, export
from pairs import KINDS, expand, read_examples, read_labels
from torch.nn.utils.rnn import pad_sequence

from spatioroute.language.coverage import find_keywords
from spatioroute.language.parser.actions import CLOSE, END, IMPLIED_NUMBER, MAX_ACTIONS, Pointer, encode_words
from spatioroute.language.parser.network import FOLDER, Network
from spatioroute.language.words import read_number, split_words
from spatioroute.mapping.names import canonical
from spatioroute.reasoning.queries import SIGNATURES, Call, QueryError, walk

BATCH, ENCODER_RATE, DECODER_RATE = 48, 2e-4, 1.2e-3
DRAWS = 6  # In each epoch, of a line that has phrases or alternatives.
HELD_OUT = 40  # One label in so many is left out of training, to report on.
UNCHECKED = {"look", "other", "unsupported"}


def draw_samples(pairs, sections, draws):
    """Return one sample for each plain pair, and several for each line that has choices."""
    samples = []
    for pair in pairs:
        has_choices = pair.where.partition(":")[0].endswith(".txt") and {"{", "$"} & set(pair.text)
        for own in [expand(pair, sections, draws) for _ in range(DRAWS)] if has_choices else [pair]:
            samples.append(Sample.of(own))
    return samples


def list_symbols(samples):
    """Return the operators, each with and without arguments, and the names that the examples give to purposes."""
    implied = {
        f'"{canonical(node)}"'
        for sample in samples
        for node in walk(*sample.query.statements)
        if isinstance(node, str) and not find_spans(sample.words, split_words(node))
    }
    calls = [f"{op}{bracket}" for op in sorted(SIGNATURES) for bracket in ("", "(")]
    return ["<end>", ")", str(IMPLIED_NUMBER), *calls, *sorted(implied)]


def write_actions(sample, symbols):
    """Return the actions that write a sample's query, and the parent of each. `symbols` gives each one's index."""
    steps, used = [], set()

    def point(places, pointer, length=1):
        place = next((place for place in places if place not in used), places[0])
        used.update(range(place, place + length))
        return len(symbols) + len(Pointer) * place + pointer

    def write(node, parent):
        if isinstance(node, Call):
            steps.append((symbol := symbols[node.op + "(" * bool(node.args)], parent))
            for argument in node.args:
                write(argument, symbol)
            steps.extend([(CLOSE, symbol)] * bool(node.args))
        elif not isinstance(node, str):
            places = [place for place, word in enumerate(sample.words) if read_number(word) == node]
            places.sort(key=lambda place: sample.words[place] in ("a", "an") and not names_unit(place + 1))
            steps.append((point(places, Pointer.NUMBER) if places else symbols[f"{node:g}"], parent))
        elif places := find_spans(sample.words, words := split_words(node)):
            start = point(places, Pointer.NAME_START, len(words))
            steps.extend([(start, parent), (start + len(Pointer) * (len(words) - 1) + Pointer.NAME_END, parent)])
        else:
            steps.append((symbols[f'"{canonical(node)}"'], parent))

    def names_unit(place):
        return "".join(sample.words[place : place + 1]).startswith(("met", "foot", "inch", "step", "pace"))

    for statement in sample.query.statements:
        write(statement, END)
    return tuple(zip(*steps, (END, END), strict=True))


def make_batches(samples, sections, symbols, draws):
    rows = []
    for sample in samples:
        try:
            varied = vary(sample, sections, draws)
            actions, parents = write_actions(varied, symbols)
        except (QueryError, KeyError, IndexError):  # A variation may spoil a pair, as by nesting it too deep.
            continue
        if len(actions) <= MAX_ACTIONS:
            rows.append((*encode_words(varied.kind, varied.words), actions, parents))
    rows.sort(key=lambda row: (len(row[0]) // 3, len(row[2]) + 6 * draws.random()))
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    return draws.sample(batches, len(batches))


def compute_loss(encoder, decoder, batch):
    pieces, firsts, targets, parents = (
        pad_sequence([torch.tensor(row) for row in column], batch_first=True, padding_value=-1)
        for column in zip(*batch, strict=True)
    )
    mask, before = (pieces >= 0)[:, None, None], targets.roll(1, dims=1).clamp(min=0)  # It starts with END.
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu.get_capabilities().get("avx512_bf16", False)):
        memory, table = encoder(pieces.clamp(min=0), firsts.clamp(min=0), mask)
        scores = decoder.score_all(memory, table, before, parents.clamp(min=0), mask).float()
    absent = (firsts < 0).repeat_interleave(len(Pointer), dim=1)
    absent = torch.nn.functional.pad(absent, (table.shape[1] - absent.shape[1], 0))
    scores = scores.masked_fill(absent[:, None], -1e4).flatten(0, 1)
    return torch.nn.functional.cross_entropy(scores, targets.flatten(), ignore_index=-1, reduction="sum") / BATCH


def collect_idioms(samples):
    """Return the contexts in which the examples mostly leave a word out of the query. See language/coverage.py."""
    unused, total = Counter(), Counter()
    for sample in samples:
        if sample.kind != "description" and not sample.query.operators & UNCHECKED:
            for keyword in find_keywords(sample.words, sample.query):
                total.update(keyword.contexts)
                unused.update(keyword.contexts if not keyword.used else ())
    return sorted(context for context, count in unused.items() if count > total[context] / 2)


def report(folder, samples):
    network = Network(folder)
    for kind in KINDS:
        own = [sample for sample in samples if sample.kind == kind]
        parses = [network.parse(kind, sample.words) for sample in own]
        right = [bool(parse) and parse[0] == normalise(sample.query) for parse, sample in zip(parses, own, strict=True)]
        print(f"Left out of training: {sum(right)} of {len(own)} {kind}s are written exactly as labelled.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--out", type=Path, default=FOLDER)
    arguments, draws, started = parser.parse_args(), random.Random(0), time.monotonic()
    torch.manual_seed(0)
    sections = read_examples()
    pairs = [line for kind in KINDS for line in sections[kind]]
    labels = list(read_labels(arguments.data).values()) if arguments.data else []
    held_out = [pair for pair in labels if zlib.crc32(pair.text.encode()) % HELD_OUT == 0]
    pairs += [pair for pair in labels if pair not in held_out]
    plain = draw_samples(pairs * 3, sections, draws)
    symbols = {symbol: index for index, symbol in enumerate(list_symbols(plain))}
    encoder, decoder = Encoder(len(symbols)), Decoder(len(symbols))
    pretrained = [weight for weight in encoder.bert.parameters() if weight.requires_grad]
    new = [weight for name, weight in encoder.named_parameters() if "bert" not in name] + list(decoder.parameters())
    optimiser = torch.optim.AdamW([{"params": pretrained}, {"params": new}], betas=(0.9, 0.98), fused=True)
    for epoch in range(arguments.epochs):
        batches, losses = make_batches(draw_samples(pairs, sections, draws), sections, symbols, draws), []
        for step, batch in enumerate(batches):
            done = (epoch + step / len(batches)) / arguments.epochs
            for group, rate in zip(optimiser.param_groups, (ENCODER_RATE, DECODER_RATE), strict=True):
                group["lr"] = rate * min(done / 0.04 + 0.01, 1, (1 - done) / 0.7)
            loss = compute_loss(encoder, decoder, batch)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(pretrained + new, 5)
            optimiser.step()
            losses.append(loss.item())
        minutes = (time.monotonic() - started) / 60
        print(
            f"Epoch {epoch + 1}: {len(batches)} batches, loss {sum(losses) / len(losses):.3f}, {minutes:.1f} min",
            flush=True,
        )
    export(encoder, decoder, list(symbols), arguments.out)
    polite = [add_politeness(sample, sections, draws) for sample in plain[::20]]
    (arguments.out / "idioms.json").write_text(json.dumps(collect_idioms(plain + polite), indent=0) + "\n")
    report(arguments.out, [Sample.of(pair) for pair in held_out])


if __name__ == "__main__":
    main()
