"""Saving and loading."""

import os
import stat
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin

from prudent.errors import ModelFileError, PrudentError
from prudent.estimators.predictor import Predictor
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.unsupervised.base import Density
from prudent.models.unsupervised.novelty import Novelty
from prudent.numerics.arrays import Table
from prudent.storage.archive import Arrays, damaged, read_archive, write_archive
from prudent.storage.concealing import conceal_rare_levels
from prudent.storage.decoding import NodeDecoder, StateError
from prudent.storage.encoding import NodeEncoder
from prudent.storage.kinds import options_of, saved_parts
from prudent.storage.names import public_class
from prudent.storage.packing import pack_trees, unpack_trees
from prudent.tables.atomic import as_path, replacing
from prudent.tables.databases.sqlite import is_sqlite


def save(
    model: object, path: str | os.PathLike[str], *, like: str | os.PathLike[str] | None = None
) -> None:
    """Write a fitted model, or a policy with its costs, to one file.

    An earlier file of that name stays whole until the new one is complete.

    Parameters
    ----------
    like : path, optional
        The training table. Nobody may read the model who may not read that. Without it, a new
        file is its owner's alone, and one that is replaced keeps its permissions.

    Raises
    ------
    ModelFileError
        If the model is not fitted, or holds an estimator or function from outside prudent.
    """
    encoder = NodeEncoder()
    node = encoder.encode(model, "model")
    conceal_rare_levels(node)
    try:
        # Better to learn now than on the day it is needed that the file would not load.
        _rebuild(node, encoder.arrays)
    except StateError as error:
        raise ModelFileError(f"Cannot save this {type(model).__name__}: {error}.") from error
    pack_trees(node, encoder.arrays)
    is_new = not as_path(path).exists()
    with replacing(path) as temporary:
        if temporary.is_file() and (is_new or like is not None):
            _restrict(temporary, like)
        write_archive(temporary, node, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. Nothing in the file is executed, so it may come from anyone.

    Raises
    ------
    ModelFileError
        If the file is missing, cut short, altered, too large, or from a newer release.
    """
    file = as_path(path, "The model to load")
    # Merely opening and closing a served log would drop the locks that SQLite holds on it.
    if is_sqlite(file):
        raise ModelFileError(f"{file} is a database, not a model file.")
    try:
        node, arrays = read_archive(file)
        unpack_trees(node, arrays)
        return _rebuild(node, arrays)
    except StateError as error:
        raise damaged(file, error) from error


def _restrict(file: Path, like: str | os.PathLike[str] | None) -> None:
    """Take away the permissions that others lack on the table, or all theirs without one."""
    own, allowed = file.stat(), stat.S_IRWXU
    if like is not None and (table := as_path(like)).exists():
        theirs = table.stat()
        allowed |= theirs.st_mode & stat.S_IRWXO
        if theirs.st_gid == own.st_gid or theirs.st_mode & stat.S_IROTH:
            allowed |= theirs.st_mode & stat.S_IRWXG
    # Some file systems, such as FAT, have no permissions to set.
    with suppress(PermissionError):
        file.chmod(own.st_mode & allowed)


def _rebuild(node: Any, arrays: Arrays) -> Any:
    if not (isinstance(node, dict) and "state" in node and public_class(str(node.get("kind")))):
        raise StateError("it", "is not a model or a policy")
    model = NodeDecoder(arrays).decode(node, options_of(Any), "model", {})
    kind: type = type(model)
    learnt = saved_parts(kind).attributes
    if learnt and not any(name in vars(model) for name in learnt):
        raise StateError("it", "has not been fitted")
    # A policy, for one, has a model as a part.
    for part in [model] if isinstance(model, Model) else vars(model).values():
        if isinstance(part, Model):
            _try_out(part)
    return model


def _try_out(model: Model) -> None:
    """Parts that are each sound may still not fit together, and answering one row shows it."""
    try:
        if model.schema_:
            row = pd.DataFrame(np.nan, [0], model.schema_.names)
        else:
            row = np.zeros((1, model.n_features_in_))
        # A model may decline the row in its own words, as one with several targets does.
        with warnings.catch_warnings(action="ignore"), suppress(PrudentError):
            _answer(model, row)
    except Exception as error:  # whatever it trips on, the state is at fault
        raise StateError("the model's parts", f"do not fit together: {error}") from error


def _answer(model: Model, row: Table) -> None:
    match model:
        case Predictor():
            model.prediction(row)
        case RegressorModel() | ClassifierModel():
            model.predict_dist(row)
        case Density():
            model.score_samples(row)
        case Novelty():
            model.p_value(row)
        case ClusterMixin():
            model.predict(row)
