"""A pretrained Chronos model as one more member. Its quantiles are averaged with the blend's."""

from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from prudent.distributions import QuantileTable
from prudent.errors import PrudentError
from prudent.forecasting.history import History, Rows
from prudent.forecasting.spread import best_mix
from prudent.numerics.arrays import Floats, row_blocks
from prudent.numerics.levels import LEVELS
from prudent.runtime.progress import progress
from prudent.runtime.threads import openmp_threads

PRIOR_SHARE = 0.5
_PRIOR_WINDOWS = 64  # The strength of that prior.
_CONTEXT, _BATCH = 1024, 64  # Periods that the network reads, and series that it takes at once.


@dataclass(frozen=True)
class Pretrained:
    """A model file names the model and its revision, and holds none of its weights."""

    name: str
    revision: str | None

    @classmethod
    def find(cls, name: str) -> Self:
        _require_extra()
        from prudent.pretrained.hub import find_for_fit

        folder, revision = find_for_fit(name)
        _pipeline(folder, name)
        return cls(name if revision else str(folder), revision)

    def quantiles(self, history: History, rows: Rows, steps: int) -> Floats:
        """At `LEVELS`, for whole windows: (rows, levels)."""
        _require_extra()
        from prudent.pretrained.hub import find_again

        pipeline = _pipeline(find_again(self.name, self.revision), self.name)
        series, origins, parts = rows.series[::steps], rows.origin[::steps], []
        with progress(f"Running {self.name}", len(series)) as advance:
            for block in row_blocks(len(series), 1 + len(history.known), _BATCH):
                pairs = zip(series[block], origins[block], strict=True)
                windows = [_window(history, *pair, steps) for pair in pairs]
                parts.append(_predict(pipeline, windows, steps))
                advance(len(windows))
        found = np.sort(np.concatenate(parts), axis=1)
        kind = history.assumed.kind
        found = QuantileTable(pipeline.quantiles, found).quantiles(LEVELS)
        return np.maximum(found, kind.bounds[0] - 0.5 * kind.whole)


def pretrained_share(own: Floats, other: Floats, y: Floats, units: Floats, steps: int) -> float:
    """The share that did best in these windows, shrunk towards the prior's."""
    if not (seen := ~np.isnan(y)).any():
        return PRIOR_SHARE
    best, windows = best_mix(own[seen], other[seen], y[seen], units[seen]), seen.sum() / steps
    return float(PRIOR_SHARE + (best - PRIOR_SHARE) * windows / (windows + _PRIOR_WINDOWS))


def _require_extra() -> None:
    if not all(map(find_spec, ("torch", "chronos"))):
        raise PrudentError(
            "A pretrained forecaster needs PyTorch and chronos-forecasting. Install them with: "
            "pip install 'prudent[pretrained]'"
        )


@lru_cache(maxsize=1)
def _pipeline(folder: Path, name: str) -> Any:
    import torch
    from chronos import BaseChronosPipeline

    from prudent.pretrained.networks import quiet

    try:
        with quiet():
            pipeline = BaseChronosPipeline.from_pretrained(
                str(folder), use_safetensors=True, trust_remote_code=False, local_files_only=True
            )
        if not hasattr(pipeline, "quantiles"):
            raise ValueError("it gives samples, not quantiles")
    except (ValueError, OSError, AttributeError) as error:
        raise PrudentError(
            f"{name} is not a Chronos-2, -3 or -Bolt model ({error}). Give one such as "
            "amazon/chronos-2."
        ) from None
    pipeline.model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    return pipeline


def _window(history: History, series: int, origin: int, steps: int) -> dict[str, Any]:
    """One series up to its origin and its known columns beyond it, as Chronos takes them."""
    seen = np.flatnonzero(~np.isnan(history.values[series, :origin]))
    start = int(max(seen[0], seen[-1] + 1 - _CONTEXT)) if len(seen) else origin - 1
    window: dict[str, Any] = {"target": history.values[series, start:origin].astype(np.float32)}
    spans = {"past": slice(start, origin), "future": slice(origin, origin + steps)}
    for when, span in spans.items() if len(history.known) else ():
        columns = zip(history.known[:, series, span], history.categorical, strict=True)
        window[f"{when}_covariates"] = {
            str(place): values.astype(str if categorical else np.float32)
            for place, (values, categorical) in enumerate(columns)
        }
    return window


def _predict(pipeline: Any, windows: list[dict[str, Any]], steps: int) -> Floats:
    """The network's own quantiles: (windows × steps, its levels)."""
    import torch
    from chronos import ChronosBoltPipeline

    before = torch.get_num_threads()
    torch.set_num_threads(openmp_threads())
    try:
        if isinstance(pipeline, ChronosBoltPipeline):
            found = pipeline.predict([torch.from_numpy(each["target"]) for each in windows], steps)
        else:
            # A later window of the batch holds an earlier one's outcomes.
            found = torch.cat(pipeline.predict(windows, steps, cross_learning=False))
    finally:
        torch.set_num_threads(before)
    return np.nan_to_num(found.transpose(1, 2).flatten(0, 1).cpu().double().numpy())
