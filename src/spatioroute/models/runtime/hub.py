"""Finding a model's files. A model that is already on disk never touches the network."""

import contextlib
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx2
import huggingface_hub

from spatioroute.cache import digest
from spatioroute.errors import SetupError
from spatioroute.files import read_json
from spatioroute.threads import abandonable

log = logging.getLogger(__name__)

_SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


def revision(name: str) -> str:
    """The commit of a hub model, or a fingerprint of a folder's files."""
    if (folder := Path(name)).is_dir():
        return digest(sorted((p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in folder.iterdir()))
    return config_file(name).parent.name


def config_file(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name) / "config.json"
    with obtaining(name):
        cached = huggingface_hub.try_to_load_from_cache(name, "config.json")
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, "config.json"))


def fetch(name: str) -> Path:
    """The folder of a model's files, downloaded if need be."""
    folder = config_file(name).parent
    if Path(name).is_dir():
        return folder
    if _has_weights(folder) and any(folder.glob("*r_config.json")):  # A tokenizer's or a processor's.
        return folder
    log.info("Downloading %s", name, extra={"keep": True})
    with obtaining(name):
        # Weights come last, so that having them means having the rest.
        _download(name, folder.name, _SMALL_FILES)
        for weights in _WEIGHTS:
            _download(name, folder.name, [weights])
            if _has_weights(folder):
                break
    return folder


def _download(name: str, commit: str, patterns: list[str]) -> None:
    """A file at a time. `snapshot_download` fetches in a pool, which Ctrl-C has to wait for."""
    listed = huggingface_hub.snapshot_download(
        name, revision=commit, allow_patterns=patterns, ignore_patterns=["*/*"], dry_run=True
    )
    for file in listed:
        abandonable(partial(huggingface_hub.hf_hub_download, name, file.filename, revision=commit))


def _has_weights(folder: Path) -> bool:
    """Return whether all the weights that transformers would load are there: one file, or every shard in an index."""
    for name in (pattern.replace("*", "") for pattern in _WEIGHTS):
        if (folder / name).exists():
            return True
        if (index := folder / f"{name}.index.json").exists():
            return all((folder / shard).exists() for shard in set(read_json(index)["weight_map"].values()))
    return False


@contextlib.contextmanager
def obtaining(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, httpx2.HTTPError) as error:
        reason = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise SetupError(
            f"Cannot load the model {name!r}: {reason.rstrip('.:')}. Name a Hugging Face model or a folder. "
            "The first use needs the network, and a gated model needs `hf auth login`."
        ) from error
