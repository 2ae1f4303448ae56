"""Real encoders, which these tests download. They skip without the `pretrained` extra."""

import importlib
import json
import shutil
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import prudent
from prudent.cli import main
from prudent.pretrained import cache, hub
from prudent.pretrained.encoder import ENGLISH, MULTILINGUAL, Pretrained, default_encoder
from prudent.pretrained.networks import EncoderNetwork, load_network

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("transformers"), reason="needs the pretrained extra"),
]

NOUNS = {
    "animal": "dog cat horse sheep goat lion tiger wolf rabbit fox bear deer monkey zebra",
    "vehicle": "car bus lorry train tram van bicycle tractor taxi boat truck scooter ship plane",
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRUDENT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_recent", {})


@pytest.fixture
def encoded(monkeypatch):
    """Every input that a network is run on."""
    inputs, run = [], EncoderNetwork.__call__
    monkeypatch.setattr(
        EncoderNetwork, "__call__", lambda own, batch: inputs.extend(batch) or run(own, batch)
    )
    return inputs


@pytest.fixture
def sightings():
    rows = [(f"I saw a {noun}", kind) for kind in NOUNS for noun in NOUNS[kind].split()]
    table = pd.DataFrame(rows, columns=["message", "kind"])
    return table[table.index % 14 < 10], table[table.index % 14 >= 10]


def fitted(rows, encoder="auto"):
    model = prudent.Classifier(["vectors", "vector-kernel"], encoders={"message": encoder})
    return model.fit(rows[["message"]], rows["kind"])


def test_a_text_encoder_knows_unseen_words_and_encodes_each_text_once(sightings, encoded, tmp_path):
    known, new = sightings
    model = fitted(known)
    assert model.predict(new).tolist() == new["kind"].tolist()
    prudent.save(model, tmp_path / "model.prudent")
    again = prudent.load(tmp_path / "model.prudent")
    np.testing.assert_array_equal(again.predict_proba(new), model.predict_proba(new))
    assert len(again.encoder_.pretrained["message"].revision) == 40
    assert len([text for text in encoded if text.startswith("I saw")]) == len(known) + len(new)


def test_a_texts_vector_does_not_depend_on_its_batch(monkeypatch):
    monkeypatch.setenv("PRUDENT_CACHE", "")
    texts = np.array(["Short", "A much longer text. " * 400, ""], dtype=object)
    encoder = Pretrained.named(ENGLISH, "text", texts)
    together = encoder.encode(texts)[0]
    cache._recent.clear()
    np.testing.assert_allclose(encoder.encode(texts[:1])[0][0], together[0], atol=1e-5)
    assert np.isnan(together[2]).all()


def test_the_default_encoder_suits_the_language():
    texts = ["Where is my new card?", "¿Dónde está mi tarjeta nueva?", "我的新卡在哪里 the ATM"]
    chosen = [default_encoder("text", np.array([text], dtype=object)) for text in texts]
    assert chosen == [ENGLISH, MULTILINGUAL, MULTILINGUAL]


def test_a_folder_may_move_but_not_change(sightings, tmp_path, monkeypatch):
    known, new = sightings
    folder, file = tmp_path / "mini", tmp_path / "model.prudent"
    shutil.copytree(hub.find_for_fit(ENGLISH)[0], folder)
    prudent.save(model := fitted(known, folder), file)
    (tmp_path / "elsewhere").mkdir()
    folder = folder.rename(tmp_path / "elsewhere" / "mini")
    with pytest.raises(prudent.PrudentError, match="PRUDENT_ENCODERS"):
        prudent.load(file).predict(new)
    monkeypatch.setenv("PRUDENT_ENCODERS", str(folder.parent))
    np.testing.assert_array_equal(prudent.load(file).predict_proba(new), model.predict_proba(new))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 5}))
    with pytest.raises(prudent.PrudentError, match="not the one that the model was fitted with"):
        prudent.load(file).predict(new)


def test_a_prediction_leaves_no_trace_on_disk(sightings, tmp_path):
    model = fitted(sightings[0])
    before = (tmp_path / "cache" / "vectors.sqlite").read_bytes()
    model.predict(sightings[1])
    assert (tmp_path / "cache" / "vectors.sqlite").read_bytes() == before


TEXTS = np.array(["Where is MY card?", "A long text. " * 90 + "Its end. " * 90], dtype=object)


def test_a_copy_without_the_makers_settings_reads_as_the_original(tmp_path, monkeypatch):
    encoder = Pretrained.named(ENGLISH, "text", TEXTS)
    for part in encoder.network.model, encoder.network.tokenizer:
        part.save_pretrained(tmp_path / "all-MiniLM-L6-v2")
    monkeypatch.setenv("PRUDENT_ENCODERS", str(tmp_path))
    copied = replace(encoder).encode(TEXTS)[0]
    np.testing.assert_allclose(copied, encoder.encode(TEXTS)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "dense"),
    [
        ({"pooling_mode_lasttoken": True}, False),
        ({"pooling_mode": ["cls", "max", "weightedmean", "mean_sqrt_len_tokens"]}, False),
        ({"pooling_mode": "mean", "include_prompt": False}, True),
    ],
)
def test_vectors_are_those_of_the_makers_library(tmp_path, pooling, dense):
    makers = pytest.importorskip("sentence_transformers")
    folder = shutil.copytree(hub.find_for_fit(ENGLISH)[0], tmp_path / "mini")
    prompts = {"prompts": {"topic": "topic: "}, "default_prompt_name": "topic"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    pooling = pooling | {"word_embedding_dimension": 384}
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    theirs = makers.SentenceTransformer(str(folder))
    if dense:
        theirs[2] = importlib.import_module("sentence_transformers.models").Dense(384, 8)
        theirs.save(str(folder := tmp_path / "dense"))
    ours = Pretrained.named(str(folder), "text", TEXTS).encode(TEXTS)[0]
    np.testing.assert_allclose(ours, theirs.encode(TEXTS, normalize_embeddings=True), atol=1e-4)


def test_e5_gets_the_prefix_that_it_was_trained_with():
    encoder = Pretrained.named("intfloat/e5-small-v2", "text", TEXTS[:1])
    probe = encoder.network.probe
    unprefixed = load_network(encoder.network.folder, encoder.text.plain(), "e5")
    expected = unprefixed([f"query: {TEXTS[0]}"])
    np.testing.assert_allclose(encoder.encode(TEXTS[:1])[0], expected, atol=1e-5)
    # A model file that states no settings was fitted with no prefix, and goes on without one.
    earlier = replace(encoder, text=None, probe=unprefixed.probe)
    assert not np.allclose(earlier.network.probe, probe, atol=1e-3)


def test_a_model_file_downloads_only_with_leave(monkeypatch):
    recorded = replace(Pretrained.named(ENGLISH, "text", np.array([])), revision="0" * 40)
    asked = []

    def unreachable(name, file, revision):
        asked.append(revision)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(prudent.PrudentError, match="PRUDENT_DOWNLOAD=1"):
        recorded.encode(np.array(["text"], dtype=object))
    assert not asked
    monkeypatch.setenv("PRUDENT_DOWNLOAD", "1")
    with pytest.raises(prudent.PrudentError, match="cannot be reached"):
        recorded.encode(np.array(["text"], dtype=object))
    assert asked == ["0" * 40]


def test_pickled_weights_and_a_models_own_code_are_refused(sightings, tmp_path):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(prudent.PrudentError, match=r"no model\.safetensors"):
        fitted(sightings[0], tmp_path)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(prudent.PrudentError, match="no code of the model's own"):
        fitted(sightings[0], tmp_path)
    assert not (tmp_path / "ran").exists()


def draw(path, shape, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture, corner = Image.new("RGB", (64, 64), "white"), rng.integers(2, 24, 2)
    box, colour = (*corner, *(corner + rng.integers(24, 38))), tuple(rng.integers(180, size=3))
    getattr(ImageDraw.Draw(picture), shape)(box, fill=colour)
    picture.save(path)


def test_a_folder_of_pictures_from_fit_to_report(tmp_path, capsys):
    rng, model, page = np.random.default_rng(0), tmp_path / "m.prudent", tmp_path / "page.html"
    for shape in "ellipse", "rectangle":
        for number in range(12):
            draw(tmp_path / "parts" / shape / f"{number}.png", shape, rng)
        draw(tmp_path / "new" / f"{shape}.png", shape, rng)
    draw(tmp_path / "parts" / "ellipse" / "misfiled.png", "rectangle", rng)
    fit = ["fit", tmp_path / "parts", "--target", "label", "--encode", "picture", "-o", model]
    assert main([*map(str, fit), "--model", "vectors", "--report", str(page)]) == 0
    assert 'alt="misfiled.png"' in page.read_text(encoding="utf-8")

    (tmp_path / "new" / "broken.png").write_text("no picture")
    table = tmp_path / "new" / "list.csv"
    table.write_text("picture\nellipse.png\ngone.png\nbroken.png\nrectangle.png\n")
    assert main(["predict", str(model), str(table), "-o", str(tmp_path / "out.csv")]) == 0
    out = pd.read_csv(tmp_path / "out.csv")
    assert out["picture"][0] == "ellipse.png"
    assert out["p_ellipse"][0] > 0.7 > out["p_ellipse"][1] > 0.3 > out["p_ellipse"][3]
    assert "missing picture" in out["status"][1]
    assert "unreadable picture" in out["status"][2]
    with pytest.raises(prudent.PrudentError, match="model of pictures"):
        prudent.server.Service(prudent.load(model))
