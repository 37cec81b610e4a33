"""ScanQA's text metrics, by pycocoevalcap, on the models' own words."""

import json
import logging
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from spatioroute.errors import SetupError, require

log = logging.getLogger(__name__)

_SCORERS = {
    "bleu.bleu.Bleu": ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4"),
    "rouge.rouge.Rouge": ("ROUGE-L",),
    "meteor.meteor.Meteor": ("METEOR",),
    "cider.cider.Cider": ("CIDEr",),
    "spice.spice.Spice": ("SPICE",),
}
NAMES = [name for names in _SCORERS.values() for name in names]


def caption_metrics(pairs: Sequence[tuple[str, Sequence[str]]]) -> dict[str, Any]:
    """From (text, references) pairs. A metric that cannot run is None, with the reason under "missing"."""
    try:
        require("pycocoevalcap", "scanqa")
        if not shutil.which("java"):
            raise SetupError("pycocoevalcap's tokeniser needs Java.")
        log.info("Computing BLEU, ROUGE-L, METEOR, CIDEr and SPICE")
        # In a process of its own, because pycocoevalcap and its Java children write to stdout.
        run = subprocess.run([sys.executable, "-m", __name__], input=json.dumps(pairs), capture_output=True, text=True)
        if run.returncode:
            raise SetupError(f"pycocoevalcap failed: {run.stderr.strip().rpartition(chr(10))[2]}")
        return dict(json.loads(run.stdout.rpartition("\n")[2]))
    except SetupError as error:
        return dict.fromkeys(NAMES) | {"missing": dict.fromkeys(NAMES, str(error))}


def _compute(pairs: Sequence[tuple[str, Sequence[str]]]) -> dict[str, Any]:
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    def tokenised(groups: list[Sequence[str]]) -> Any:
        # Its tokeniser works by lines, and any stray line break would shift every later answer.
        return PTBTokenizer().tokenize(
            {n: [{"caption": " ".join(t.split())} for t in texts] for n, texts in enumerate(groups)}
        )

    said, references = tokenised([[text] for text, _ in pairs]), tokenised([golds for _, golds in pairs])
    metrics: dict[str, Any] = dict.fromkeys(NAMES) | {"missing": {}}
    for scorer, names in _SCORERS.items():
        module, _, kind = scorer.rpartition(".")
        try:
            value = getattr(import_module(f"pycocoevalcap.{module}"), kind)().compute_score(references, said)[0]
            values = value if isinstance(value, list) else [value]
            metrics |= {name: round(100 * float(v), 4) for name, v in zip(names, values, strict=True)}
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            need = "It downloads CoreNLP on first use, and needs Java 8 to 14. " if kind == "Spice" else ""
            metrics["missing"] |= dict.fromkeys(names, f"{need}{type(error).__name__}: {error}")
    return metrics


if __name__ == "__main__":
    sys.stdout.write("\n" + json.dumps(_compute(json.load(sys.stdin))))
