import contextlib
import copy
import io
import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import prudent
from prudent.errors import ModelFileError
from prudent.storage import archive

ROWS = pd.DataFrame({"x": np.sin(np.arange(30.0)), "make": list("abc") * 10})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = prudent.models.LogisticClassifier().fit(ROWS, np.where(ROWS["x"] > 0, "up", "down"))
    path = tmp_path_factory.mktemp("saved") / "model.prudent"
    prudent.save(prudent.Policy(model, prudent.Costs({"reject": 0.1})), path)
    return path


def npy(array, **options):
    np.save(buffer := io.BytesIO(), array, **options)
    return buffer.getvalue()


def inner(manifest):
    return manifest["model"]["state"]["model"]


def refused(path, message):
    with pytest.raises(ModelFileError, match=message):
        prudent.load(path)


def test_the_documented_format_is_the_real_one(saved, unpack, repack, tmp_path):
    rewritten = repack(tmp_path / "model", *unpack(saved))
    assert prudent.load(rewritten).decide(ROWS).equals(prudent.load(saved).decide(ROWS))


def test_other_files_are_named_for_what_they_are_not(examples, tmp_path):
    refused(tmp_path / "absent", "Cannot read the model .*absent")
    refused(tmp_path, "Cannot read the model")
    refused(examples / "iris.csv", "is not a model file")
    prudent.write_table(ROWS, tmp_path / "book.xlsx")
    refused(tmp_path / "book.xlsx", "is not a model file")


def test_a_cut_file_is_refused(saved, tmp_path):
    whole = saved.read_bytes()
    for length in range(2, len(whole), 53):
        (tmp_path / "cut").write_bytes(whole[:length])
        refused(tmp_path / "cut", "is damaged: it is cut short")


def test_an_altered_number_is_refused(saved, unpack, repack, tmp_path):
    manifest, entries = unpack(saved)
    entries["0.npy"] = entries["0.npy"][:-1] + b"\x01"
    refused(repack(tmp_path / "model", manifest, entries, sealed=False), "altered")


def test_a_newer_format_asks_for_an_upgrade(repack, tmp_path):
    refused(repack(tmp_path / "model", {"format": 1000}, {}, sealed=False), "newer.*Upgrade")


@pytest.mark.parametrize("name", ["os.system", "load", "PrudentError", "Schema", "__class__"])
def test_a_kind_must_be_one_of_ours_and_in_its_place(name, saved, unpack, repack, tmp_path):
    manifest, entries = unpack(saved)
    inner(manifest)["kind"] = name
    refused(repack(tmp_path / "model", manifest, entries), f"cannot be a '{name}'")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.update(predict_dist=1), "has a part 'predict_dist'"),
        (lambda state: state.pop("encoder_"), "lacks encoder_"),
        (lambda state: state.update(notes_="text"), "notes_ cannot be 'text'"),
        (lambda state: state.update(base_rate_={"array": "absent.npy"}), "malformed"),
        (lambda state: state.update(classes_={"text": ["a", "b", "c"]}), "along the axis"),
        (lambda state: state.update(classes_={"text": ["a" * 10**4] + [""] * 10**4}), "characters"),
    ],
)
def test_parts_are_checked(change, message, saved, unpack, repack, tmp_path):
    manifest, entries = unpack(saved)
    change(inner(manifest)["state"])
    refused(repack(tmp_path / "model", manifest, entries), message)


def test_a_pickle_is_never_opened(saved, unpack, repack, tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    manifest, entries = unpack(saved)
    entries["0.npy"] = npy(np.array([Toucher()]), allow_pickle=True)
    refused(repack(tmp_path / "model", manifest, entries), "damaged")
    assert not (tmp_path / "touched").exists()


def test_a_header_cannot_ask_for_memory(saved, unpack, repack, tmp_path):
    manifest, entries = unpack(saved)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    entries["0.npy"] = buffer.getvalue() + bytes(8)
    refused(repack(tmp_path / "model", manifest, entries), "damaged")


def named(node, part):
    """The node of the first part of this name."""
    return next(owner[key] for owner, key in places(node) if key == part)


@pytest.mark.parametrize(
    ("kind", "part", "change", "message"),
    [
        ("TreeRegressor", "children", lambda array: array + 10**6, "tree node"),
        ("ForestClassifier", "children", np.zeros_like, "tree node"),
        ("BoostingRegressor", "feature", lambda array: array - 1, "one of the columns"),
        ("ForestRegressor", "roots", lambda array: array + 10**6, "root"),
        ("BoostingClassifier", "threshold", lambda array: array[1:], "along the axis"),
        ("TreeClassifier", "children", lambda array: array / 1, "array of float64"),
        ("TreeClassifier", "roots", lambda array: array[:0], "do not fit together"),
        ("GaussianProcessRegressor", "points_", lambda array: array[:, 1:], "do not match"),
    ],
)
def test_indices_and_shapes_are_checked(kind, part, change, message, saved_kind, unpack, repack):
    manifest, entries = unpack(path := saved_kind(kind))
    name = named(manifest, part)["array"]
    entries[name] = npy(change(np.load(io.BytesIO(entries[name]))))
    refused(repack(path.with_name("changed"), manifest, entries), message)


def test_the_size_limit_holds_for_loading_and_saving(saved, monkeypatch, tmp_path):
    policy = prudent.load(saved)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    refused(saved, "over the limit")
    with pytest.raises(ModelFileError, match="over the limit"):
        prudent.save(policy, tmp_path / "model")


def test_compression_that_cannot_be_bounded_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_BZIP2) as packed:
        packed.writestr("model.json", '{"format": 2}')
    refused(tmp_path / "model", "damaged")


@pytest.mark.parametrize("depth", [60, 100_000])
def test_deep_nesting_is_refused(depth, repack, tmp_path):
    nested = '{"kind": "Classifier", "state": {"members": [' * depth + "]}}" * depth
    refused(repack(tmp_path / "model", f'{{"format": 1, "model": {nested}}}', {}), "damaged")


@settings(max_examples=150)
@given(data=st.data())
def test_any_changed_byte_is_refused_or_changes_nothing(data, saved):
    content = bytearray(saved.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    (path := saved.with_name("changed")).write_bytes(content)
    try:
        policy = prudent.load(path)
    except ModelFileError:
        return
    prudent.save(policy, path)
    assert path.read_bytes() == saved.read_bytes()


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.parametrize("kind", ["Policy", "ForestClassifier", "GaussianMixture", "Regressor"])
@settings(max_examples=40)
@given(data=st.data())
@pytest.mark.slow
def test_any_resealed_state_gives_answers_or_our_error(kind, data, saved_kind, unpack, repack):
    manifest, entries = unpack(path := saved_kind(kind))
    spots = list(places(manifest))
    spot = st.integers(0, len(spots) - 1).map(spots.__getitem__)
    odd = [None, True, -1, 10**400, 0.5, "", [], {}, [[]], {"float": "nan"}, {"dict": [[[], 1]]}]
    (owner, key), (other, name) = data.draw(spot), data.draw(spot)
    owner[key] = data.draw(st.sampled_from([*odd, *[copy.deepcopy(other[name])] * len(odd)]))
    rows = pd.DataFrame(json.loads(path.with_suffix(".json").read_text())["rows"])
    with contextlib.suppress(prudent.PrudentError), warnings.catch_warnings(action="ignore"):
        loaded = prudent.load(repack(path.with_name("resealed"), manifest, entries))
        assume(getattr(loaded, "model", loaded).schema_)  # else it takes arrays, not these rows
        answer = loaded.decide if kind == "Policy" else loaded.predict
        assert len(answer(rows)) == len(rows)
