"""The parser's network, and its export to ONNX."""

import json
import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn
from transformers import AutoModel, AutoTokenizer

from spatioroute.language.parser.actions import MAX_ACTIONS, MAX_PIECES, MAX_WORDS, Pointer
from spatioroute.language.spelling import load_vocabulary

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH, HEADS, LAYERS = 256, 8, 2


def attend(queries, keys, values, heads, mask=None):
    """Plain attention. On a CPU, torch's fused kernel takes as long as all the rest of a step for such short texts."""
    queries, keys, values = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (queries, keys, values))
    scores = queries @ keys.transpose(2, 3) / queries.shape[3] ** 0.5
    scores = scores if mask is None else scores.masked_fill(~mask, -1e4)
    return (scores.softmax(dim=3) @ values).transpose(1, 2).flatten(2)


class Encoder(nn.Module):
    """Gives what the decoder attends to, and a vector for each action that it may take on this text."""

    def __init__(self, symbols):
        super().__init__()
        # Dropout takes a third of the time on a CPU, and the examples vary enough without it.
        self.bert = AutoModel.from_pretrained(
            ENCODER, add_pooling_layer=False, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        rows = AutoTokenizer.from_pretrained(ENCODER).convert_tokens_to_ids(list(load_vocabulary()))
        self.bert.set_input_embeddings(nn.Embedding.from_pretrained(self.bert.get_input_embeddings().weight[rows]))
        self.symbols = nn.Parameter(torch.randn(symbols, WIDTH) * 0.5)
        self.memory = nn.Sequential(nn.Linear(self.bert.config.hidden_size, WIDTH), nn.LayerNorm(WIDTH))
        self.pointers = nn.Linear(self.bert.config.hidden_size, len(Pointer) * WIDTH)
        self.places = nn.Embedding(MAX_PIECES, WIDTH)  # The encoder's own states say little of word order.
        angles = torch.arange(MAX_PIECES)[:, None] / 200 ** torch.linspace(0, 1, WIDTH // 2)
        self.places.weight.data = 0.7 * torch.cat([angles.sin(), angles.cos()], dim=1)

    def forward(self, pieces, firsts, mask=None):
        embeddings, places = self.bert.embeddings, torch.arange(pieces.shape[1])
        added = embeddings.position_embeddings(places) + embeddings.token_type_embeddings.weight[0]
        states = embeddings.LayerNorm(embeddings.word_embeddings(pieces) + added)
        for layer in self.bert.encoder.layer:
            own = layer.attention.self
            mixed = attend(own.query(states), own.key(states), own.value(states), own.num_attention_heads, mask)
            states = layer.attention.output(mixed, states)
            states = layer.output(layer.intermediate(states), states)
        words = states.gather(1, firsts[..., None].expand(-1, -1, states.shape[2]))
        pointers = self.pointers(words).unflatten(2, (-1, WIDTH)) + self.places(firsts)[:, :, None]
        table = torch.cat([self.symbols.expand(len(pieces), -1, -1), pointers.flatten(1, 2)], dim=1)
        return self.memory(states) + self.places(places), table


class DecoderLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))
        self.own, self.own_out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.query, self.memory, self.out = (nn.Linear(WIDTH, size * WIDTH) for size in (1, 2, 1))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, states, memory, causal, mask):
        states = states + self.own_out(attend(*self.own(self.norms[0](states)).chunk(3, dim=2), HEADS, causal))
        keys, values = self.memory(memory).chunk(2, dim=2)
        states = states + self.out(attend(self.query(self.norms[1](states)), keys, values, HEADS, mask))
        return states + self.mlp(self.norms[2](states))


class Decoder(nn.Module):
    """Scores the next action, given those so far and the open call that each belongs to."""

    def __init__(self, symbols):
        super().__init__()
        self.parents, self.places = nn.Embedding(symbols, WIDTH), nn.Embedding(MAX_ACTIONS, WIDTH)
        self.parents.weight.data *= 0.5
        self.places.weight.data *= 0.3
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))

    def score_all(self, memory, table, actions, parents, mask=None):
        places = torch.arange(actions.shape[1])
        states = table.gather(1, actions[..., None].expand(-1, -1, WIDTH)) + self.parents(parents) + self.places(places)
        for layer in self.layers:
            states = layer(states, memory, places[:, None] >= places, mask)
        return self.head(states) @ table.transpose(1, 2) / WIDTH**0.5

    def forward(self, memory, table, actions, parents):
        return self.score_all(memory, table, actions, parents)[:, -1].log_softmax(dim=1)


def export(encoder, decoder, symbols, folder):
    """Write the two halves as ONNX files with 8-bit weights, and the symbols beside them."""
    sizes = {"pieces": MAX_PIECES, "words": MAX_WORDS, "table": 2000, "steps": MAX_ACTIONS}
    pieces, words, table, steps = (torch.export.Dim(name, max=size) for name, size in sizes.items())
    text = {"pieces": torch.ones(1, 9, dtype=torch.long), "firsts": torch.arange(5)[None]}
    written = {"actions": torch.zeros(1, 4, dtype=torch.long), "parents": torch.zeros(1, 4, dtype=torch.long)}
    with torch.no_grad():
        encoded = dict(zip(("memory", "table"), encoder.eval()(**text), strict=True))
    for name, module, inputs, lengths in (
        ("encoder", encoder, text, (pieces, words)),
        ("decoder", decoder.eval(), encoded | written, (pieces, table, steps, steps)),
    ):
        shapes = {key: {1: length} for key, length in zip(inputs, lengths, strict=True)}
        program = torch.onnx.export(module, (), kwargs=inputs, dynamic_shapes=shapes, verbose=False)
        model = program.model_proto
        del model.graph.value_info[:]
        for part in (model, model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
            del part.metadata_props[:]  # These hold the paths of the machine that it was trained on.
        with tempfile.TemporaryDirectory() as scratch:
            (full := Path(scratch, "full.onnx")).write_bytes(model.SerializeToString())
            quantize_dynamic(full, folder / f"{name}.onnx", per_channel=True, weight_type=QuantType.QUInt8)
    (folder / "symbols.json").write_text(json.dumps(symbols, indent=0) + "\n")
