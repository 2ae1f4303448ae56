"""Chronos as a member. The smallest model stands in for the others."""

import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import prudent
from prudent.distributions import Poisson

pytestmark = pytest.mark.slow

TINY = "amazon/chronos-bolt-tiny"


def test_a_pretrained_member_is_weighted_saved_and_accurate(sales, tmp_path):
    pytest.importorskip("chronos", reason="needs the pretrained extra")
    table = sales(3, 77)
    past, ahead = table[table["day"] < "2024-03-11"], table[table["day"] >= "2024-03-11"]
    X, y = past[["item", "day"]], past["units"]
    plain, model = (prudent.Forecaster("day", "item", 7, None, n).fit(X, y) for n in (None, TINY))
    assert 0 < model.weights_[TINY] < 1
    assert sum(model.weights_.values()) == pytest.approx(1)
    belief, truth = model.predict_dist(ahead), Poisson(ahead["mean"])
    assert (belief.mean() != plain.predict(ahead)).all()
    assert_allclose(belief.median(), truth.median(), rtol=0.25)
    prudent.save(model, tmp_path / "model")
    assert_allclose(prudent.load(tmp_path / "model").predict(ahead), belief.mean(), rtol=1e-4)


def test_a_pretrained_folder_of_another_kind_is_refused(sales, tmp_path):
    pytest.importorskip("chronos", reason="needs the pretrained extra")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "model.safetensors").touch()
    table, model = sales(1, 30), prudent.Forecaster("day", pretrained=str(tmp_path))
    with pytest.raises(prudent.PrudentError, match="not a Chronos"):
        model.fit(table[["day"]], table["units"])


def test_without_a_pretrained_model_no_network_library_is_loaded():
    code = (
        "import prudent, sys; prudent.Forecaster('t').fit({'t': range(9)}, range(9)).predict();"
        "assert not {'torch', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_chronos_3_forecasts_each_window_from_its_own_past(sales, tmp_path):
    """A small network with random weights is enough to show what each forecast reads."""
    chronos = pytest.importorskip("chronos", "3", reason="needs the pretrained extra")
    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 8)
    levels = [tenth / 10 for tenth in range(1, 10)]
    config = chronos.Chronos3Config(
        d_model=16,
        d_kv=8,
        d_ff=16,
        num_layers=1,
        num_heads=2,
        chronos_config={"context_length": 512, "quantiles": levels, **patches},
        chronos_pipeline_class="Chronos3Pipeline",
    )
    chronos.Chronos3Model(config).save_pretrained(tmp_path)
    table = sales(1, 84, promotions=True)
    model = prudent.Forecaster("day", None, 7, "promo", str(tmp_path))
    y = table["units"] + 0.5
    before, after = (
        model.fit(table[["day", "promo"]], target).backtests()["mean"]
        for target in (y, y.mask(table.index // 7 == 10, 2 * y))
    )
    assert_allclose(before[:-7], after[:-7], rtol=1e-5)
    assert len(before) > 7
    assert (before[-7:] != after[-7:]).all()
