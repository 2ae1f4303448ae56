"""Finds the folder that holds a pretrained model, on disk or on the Hugging Face hub."""

import json
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prudent.errors import PrudentError

DOWNLOAD, ENCODERS = "PRUDENT_DOWNLOAD", "PRUDENT_ENCODERS"
"""Environment variables: permission to fetch what a model file names, and a folder of encoders."""

WEIGHTS, _SHARDS = "model.safetensors", "model.safetensors.index.json"
# Nothing else is ever fetched, so no code and no pickle.
SETTINGS = (
    *("preprocessor_config.json", "sentence_bert_config.json", "1_Pooling/config.json"),
    *("modules.json", "config_sentence_transformers.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("vocab.txt", "vocab.json", "merges.txt"),
)
DENSE = re.compile(r"\d_Dense")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_NOT_FOUND, _REFUSALS = 404, (401, 403, 404)


def require_extra(purpose: str) -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise PrudentError(
            f"{purpose} needs PyTorch and transformers. Install them with: "
            "pip install 'prudent[pretrained]'"
        )


def find_for_fit(name: str) -> tuple[Path, str | None]:
    """The folder of the model that a user named, and its commit if it is the hub's."""
    if (folder := Path(name).expanduser()).is_dir():
        return _checked(folder.resolve(), name), None
    if not _HUB_NAME.fullmatch(name):
        raise PrudentError(
            f"There is no folder {name!r}. A pretrained model is a folder, or a name on the "
            "Hugging Face hub in the form owner/model."
        )
    folder = _download(name, None)
    return _checked(folder, name), folder.name


def find_again(name: str, revision: str | None) -> Path:
    """The folder of the pretrained model that a model file names, downloaded if permitted."""
    short = re.split(r"[/\\]", name)[-1]
    copies = os.environ.get(ENCODERS)
    if copies and Path(copies, short).is_dir():
        return _checked(Path(copies, short), name)
    remedy = f"set {ENCODERS} to a folder that holds a copy named {short!r}"
    if revision is None:
        if not Path(name).is_dir():
            raise PrudentError(
                f"The pretrained model is no longer in {name}. Restore it, or {remedy}."
            )
        return _checked(Path(name), name)
    if not (_HUB_NAME.fullmatch(name) and re.fullmatch(r"[0-9a-f]{40}", revision)):
        raise PrudentError(f"The pretrained model {name!r} is no name on the hub. Fit again.")
    if (cached := _cached(name, revision)) is not None:
        return cached
    if os.environ.get(DOWNLOAD) != "1":
        raise PrudentError(
            f"The pretrained model {name} (revision {revision[:7]}) is needed, and is not on this "
            f"machine. Set {DOWNLOAD}=1 to fetch it from the Hugging Face hub, or {remedy}."
        )
    return _checked(_download(name, revision), name)


def weight_files(folder: Path) -> list[str]:
    if (folder / WEIGHTS).is_file() or not (folder / _SHARDS).is_file():
        return [WEIGHTS]
    return sorted(set(json.loads((folder / _SHARDS).read_bytes())["weight_map"].values()))


def read_settings(folder: Path, name: str) -> Any:
    """The content of one of a model's JSON files; empty if it has no such file."""
    file = folder / name
    return json.loads(file.read_bytes()) if file.is_file() else {}


def dense_layers(folder: Path) -> tuple[str, ...]:
    """The subfolders of the layers that sentence-transformers applies after pooling."""
    paths = (module.get("path", "") for module in read_settings(folder, "modules.json"))
    return tuple(path for path in paths if DENSE.fullmatch(path))


def _is_complete(folder: Path) -> bool:
    files = weight_files(folder)
    return all(name.endswith(".safetensors") and (folder / name).is_file() for name in files)


def _checked(folder: Path, name: str) -> Path:
    if not (folder / "config.json").is_file():
        raise PrudentError(
            f"{name} has no config.json. Give a folder that transformers' save_pretrained wrote."
        )
    if not _is_complete(folder):
        raise PrudentError(
            f"{name} has no {WEIGHTS}. Weights in other formats can run code when "
            "loaded, so convert them, or choose another model."
        )
    return folder


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and _is_complete(folder) else None


def _download(name: str, revision: str | None) -> Path:
    """The folder in the hub's cache, after fetching the files that it is not known to have."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str, commit: str | None) -> None:
        if try_to_load_from_cache(name, file, revision=commit) is None:
            try:
                hf_hub_download(name, file, revision=commit)
            except Exception as error:
                if _status(error) != _NOT_FOUND:
                    raise

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json", revision=revision)
        folder = Path(config).parent
        for file in (*SETTINGS, _SHARDS):
            fetch(file, folder.name)
        for layer in dense_layers(folder):
            fetch(f"{layer}/config.json", folder.name)
            fetch(f"{layer}/{WEIGHTS}", folder.name)
        for file in weight_files(folder):
            if file.endswith(".safetensors"):
                fetch(file, folder.name)
    except Exception as error:  # the hub's client raises those of whichever HTTP library it uses
        if (cached := _cached(name, revision)) is not None:
            return cached
        if _status(error) in _REFUSALS:
            problem = "has no such model, or keeps it private. Check the name"
        else:
            problem = f"cannot be reached ({type(error).__name__}). Check the connection"
        raise PrudentError(
            f"Cannot fetch {name}: the Hugging Face hub {problem}, or copy the model "
            f"to this machine and give its folder (for a saved model, by {ENCODERS})."
        ) from error
    return folder


def _status(error: BaseException) -> int | None:
    """The HTTP status behind an error, which the client may have wrapped in another."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return _status(error.__cause__) if status is None and error.__cause__ else status
