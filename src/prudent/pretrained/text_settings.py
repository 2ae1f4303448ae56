"""How a text encoder's makers turn a text into one vector, as their files state it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prudent.pretrained.hub import DENSE, dense_layers, read_settings

# Each pooling's name in sentence-transformers, and its switch in that library's older files.
_POOLINGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
# These were trained with a prefix on every text, which their files do not state.
_E5 = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


@dataclass(frozen=True)
class TextSettings:
    """A model file keeps these, since a copy made by `save_pretrained` loses them.

    Attributes
    ----------
    tokens : how many are read, if that is fewer than the network allows
    pooling : the ways in which the tokens' states are pooled, side by side
    pools_prefix : whether the prefix's tokens are among those
    dense : the subfolders of the layers that follow the pooling
    """

    tokens: int | None = None
    pooling: tuple[str, ...] = ("mean",)
    prefix: str = ""
    pools_prefix: bool = True
    lower_case: bool = False
    dense: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.pooling or set(self.pooling) - _POOLINGS.keys():
            raise ValueError(f"its pooling {self.pooling} is unknown")
        if not all(map(DENSE.fullmatch, self.dense)):
            raise ValueError("a dense layer is a subfolder such as 2_Dense")

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        reading = read_settings(folder, "sentence_bert_config.json")
        pooling = read_settings(folder, "1_Pooling/config.json")
        prompts = read_settings(folder, "config_sentence_transformers.json")
        switched = [mode for mode, key in _POOLINGS.items() if pooling.get(f"pooling_mode_{key}")]
        modes = pooling.get("pooling_mode") or switched or "mean"
        prefix = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"))
        return cls(
            reading.get("max_seq_length"),
            (modes,) if isinstance(modes, str) else tuple(modes),
            prefix or ("query: " if _E5.search(Path(name).name) else ""),
            pooling.get("include_prompt", True),
            reading.get("do_lower_case", False),
            dense_layers(folder),
        )

    def plain(self) -> "TextSettings":
        """What a model was fitted with if its file does not say: the first token, or the mean."""
        return TextSettings(self.tokens, ("cls",) if "cls" in self.pooling else ("mean",))
