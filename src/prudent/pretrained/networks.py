"""Runs a pretrained network on a batch of texts or pictures, with PyTorch."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.pretrained.hub import SETTINGS, WEIGHTS, read_settings, weight_files
from prudent.pretrained.text_settings import TextSettings
from prudent.runtime.threads import openmp_threads

Medium: TypeAlias = Literal["text", "picture"]

_RECIPE = b"2"  # Part of each key in the cache: change it with any change to the vectors.
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU")
_MAX_TOKENS, _USUAL_SIDE = 512, 224
_CHARACTERS_IN_TOKEN = 20  # More than any token has on average, so a cut here loses nothing.
_PROBE_TEXT = "Is this the same encoder? Größe, número 42, 同じ."
# A tokenizer cannot be shared between threads, and PyTorch spreads one batch over the cores.
_running = threading.Lock()


class EncoderNetwork:
    """A loaded encoder.

    Attributes
    ----------
    digest : of its files, which identifies it in the cache
    probe : its vector for a fixed input, which shows whether it behaves as it once did
    """

    batch_size: int

    def __init__(self, folder: Path, medium: Medium) -> None:
        import torch
        from transformers import AutoModel

        self.folder = folder
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        model, report = AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            attn_implementation="eager",  # A config can name a kernel to fetch from the hub.
            dtype=torch.float32,
            output_loading_info=True,
        )
        if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {lacking[0]}")
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        tower = "text_model" if medium == "text" else "vision_model"
        self.model = getattr(model, tower, model).to(self.device).eval()
        self.digest = _digest(folder, medium)
        self.probe = self([self._prepare()])[0]

    def __call__(self, batch: Sequence[Any]) -> Floats:
        """Vectors of unit length, as (rows, width)."""
        import torch

        with _running, torch.inference_mode(), torch_threads():
            return torch.nn.functional.normalize(self._pooled(batch), dim=1).cpu().numpy()

    def _prepare(self) -> Any:
        """Read how inputs are to be prepared, and return the probe's input."""
        raise NotImplementedError

    def _pooled(self, batch: Sequence[Any]) -> Any:
        raise NotImplementedError


class TextNetwork(EncoderNetwork):
    """The tokens' states, pooled as the model's makers pool them."""

    batch_size = 64

    def __init__(self, folder: Path, settings: TextSettings) -> None:
        self.settings = settings
        super().__init__(folder, "text")

    def _prepare(self) -> str:
        from transformers import AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(
            self.folder, trust_remote_code=False, local_files_only=True, padding_side="right"
        )
        # Without its files, transformers makes a tokenizer that knows no word.
        if len(self.tokenizer) <= len(self.tokenizer.all_special_tokens) + 1:
            raise ValueError("it has no tokenizer")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.tokens = min(
            self.settings.tokens or _MAX_TOKENS,
            getattr(self.model.config, "max_position_embeddings", _MAX_TOKENS),
            self.tokenizer.model_max_length,
        )
        self.layers = [_dense(self.folder / name).to(self.device) for name in self.settings.dense]
        # The prefix's tokens come after any that opens the text, and before any that closes it.
        opening = self.tokenizer(self.settings.prefix)["input_ids"]
        closed = bool(opening) and opening[-1] in self.tokenizer.all_special_ids
        left_out = self.settings.prefix and not self.settings.pools_prefix
        self.unpooled = len(opening) - closed if left_out else 0
        return _PROBE_TEXT

    def _pooled(self, batch: Sequence[str]) -> Any:
        import torch

        texts = [
            self.settings.prefix + text[: _CHARACTERS_IN_TOKEN * self.tokens] for text in batch
        ]
        if self.settings.lower_case:
            texts = [text.lower() for text in texts]
        tokens = self.tokenizer(
            texts, padding=True, truncation=True, max_length=self.tokens, return_tensors="pt"
        ).to(self.device)
        mask = tokens["attention_mask"]
        states = self.model(input_ids=tokens["input_ids"], attention_mask=mask).last_hidden_state
        mask[:, : self.unpooled] = 0
        vectors = torch.cat([_pool(mode, states, mask) for mode in self.settings.pooling], dim=1)
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors


def _pool(mode: str, states: Any, mask: Any) -> Any:
    """From (texts, tokens, width) to (texts, width). `mask` is 1 for the tokens that count."""
    import torch

    numbered = mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)
    if mode in ("cls", "lasttoken"):
        token = (mask if mode == "cls" else numbered).argmax(dim=1)
        return states[torch.arange(len(states)), token]
    if mode == "max":
        return states.masked_fill(mask[:, :, None] == 0, -torch.inf).amax(dim=1)
    weights = (numbered if mode == "weightedmean" else mask)[:, :, None]
    total = weights.sum(dim=1).clamp(min=1)
    return (states * weights).sum(dim=1) / (
        total.sqrt() if mode == "mean_sqrt_len_tokens" else total
    )


def _dense(folder: Path) -> Any:
    import torch
    from safetensors.torch import load_file

    settings, weights = read_settings(folder, "config.json"), load_file(folder / WEIGHTS)
    activation = settings["activation_function"].rpartition(".")[2]
    if activation not in _ACTIVATIONS or settings.get("use_residual"):
        raise ValueError(f"its layer {folder.name} is of an unknown kind")
    linear = torch.nn.Linear(settings["in_features"], settings["out_features"], settings["bias"])
    linear.load_state_dict({key.removeprefix("linear."): part for key, part in weights.items()})
    return torch.nn.Sequential(linear, getattr(torch.nn, activation)())


class PictureNetwork(EncoderNetwork):
    """The class token beside the mean patch, or a convolutional network's mean feature.

    The whole picture is resized, with no crop, since a fault may lie at its edge.
    """

    batch_size = 8

    def _prepare(self) -> Any:
        from PIL import Image

        if not (settings := read_settings(self.folder, "preprocessor_config.json")):
            raise ValueError("it has no preprocessor_config.json")
        size = settings.get("crop_size") or settings.get("size") or _USUAL_SIDE
        self.side = size if isinstance(size, int) else min(filter(None, size.values()))
        self.mean = np.float32(settings.get("image_mean", 0.5))
        self.spread = np.float32(settings.get("image_std", 0.5))
        rows, columns = np.indices((self.side, self.side))
        channels = np.dstack([rows, columns, rows * columns // 16])
        return Image.fromarray((channels % 256).astype(np.uint8))

    def _pooled(self, batch: Sequence[Any]) -> Any:
        import torch

        pixels = (np.array(batch, dtype=np.float32) / 255 - self.mean) / self.spread
        inputs = torch.from_numpy(pixels).permute(0, 3, 1, 2).to(self.device)
        states = self.model(pixel_values=inputs).last_hidden_state
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)


def load_network(folder: Path, text: TextSettings | None, name: str) -> EncoderNetwork:
    """The network in a folder, which stays loaded until its files change. `text` is None for
    pictures.
    """
    files = [(folder / file).stat() for file in _files(folder)]
    with refusing(name, "text" if text else "picture"):
        return _load(folder, text, tuple((each.st_mtime_ns, each.st_size) for each in files))


@contextmanager
def refusing(name: str, medium: Medium) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers raises errors of every kind for an unfit folder
        reason = str(error).strip().partition("\n")[0][:200]
        raise PrudentError(
            f"{name} cannot be used as a {medium} encoder. Choose one that transformers runs with "
            f"no code of the model's own, or leave the choice to prudent. The cause: {reason}"
        ) from error


@lru_cache(maxsize=4)
def _load(
    folder: Path, text: TextSettings | None, stamps: tuple[tuple[int, int], ...]
) -> EncoderNetwork:
    with quiet(), torch_threads():
        return TextNetwork(folder, text) if text else PictureNetwork(folder, "picture")


@contextmanager
def torch_threads() -> Iterator[None]:
    """Holds PyTorch to the threads that it may have. Loading weights starts some too."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(openmp_threads())
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def quiet() -> Iterator[None]:
    """transformers would print a bar, and a table of the heads that an encoder does not need."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _files(folder: Path) -> list[str]:
    dense = sorted(str(file.relative_to(folder)) for file in folder.glob("?_Dense/*"))
    names = ("config.json", *SETTINGS, *weight_files(folder), *dense)
    return [name for name in names if (folder / name).is_file()]


def _digest(folder: Path, medium: Medium) -> bytes:
    whole = hashlib.sha256(_RECIPE + medium.encode())
    for name in _files(folder):
        with (folder / name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.digest()
