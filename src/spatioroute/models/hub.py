"""Finding a model's files. A model that is already on disk never touches the network."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import httpx2
import huggingface_hub

from spatioroute.errors import SetupError
from spatioroute.scenes.cache import digest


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
