"""The time that `explain` takes against shap's permutation explainer, at equal error.

    python benchmarks/explain.py [--rows N] [--linear]

Both explain the same blend against the same background rows. The error is the root mean square
difference from a long run of `explain`, whose own error is taken out. shap's error falls as the
square root of its permutations, which gives the time that it would need to equal prudent's; it is
then run with that many, up to a limit, and the rest of the way is scaled by the same law. Each
is timed on one core, after a first run.
"""

import argparse
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import shap

import prudent

EXAMPLES = Path(__file__).parents[1] / "examples"
REFERENCE_PERMUTATIONS, MAX_SHAP_PERMUTATIONS = 16, 12


def ours(model, rows, **options):
    start = time.process_time()
    result = prudent.explain(model, rows, **options)
    return result, time.process_time() - start


def theirs(model, result, permutations):
    """shap takes numbers, so each cell goes as its position among the column's values."""
    both = pd.concat([result.rows, result.background], ignore_index=True)
    coded = {name: pd.factorize(cells, use_na_sentinel=False) for name, cells in both.items()}
    codes = np.column_stack([each for each, _ in coded.values()]).astype(float)
    values = {
        name: found if found.dtype.kind in "iufbM" else pd.Categorical(found)
        for name, (_, found) in coded.items()
    }
    predicted = 0

    def function(matrix):
        nonlocal predicted
        predicted += len(matrix)
        columns = zip(values.items(), matrix.T.astype(int), strict=True)
        frame = pd.DataFrame({name: found.take(at) for (name, found), at in columns})
        return model.predict_proba(frame)[:, 0] if result.kind != "mean" else model.predict(frame)

    rows, background = np.split(codes, [len(result.rows)])
    explainer = shap.PermutationExplainer(function, shap.maskers.Independent(background), seed=0)
    one = 2 * codes.shape[1] + 1
    explainer(rows[:1], max_evals=one, silent=True)  # Numba compiles here
    start, predicted = time.process_time(), 0
    found = explainer(
        rows, max_evals=permutations * one, batch_size=one * permutations, silent=True
    )
    seconds, signs = time.process_time() - start, 1
    if result.kind != "mean":
        signs = np.where(result.choices[["prediction"]] == model.classes_[0], 1, -1)
    return signs * found.values, seconds, predicted / len(rows)


def measure(name, model, rows):
    truth, _ = ours(model, rows, permutations=REFERENCE_PERMUTATIONS, seed=1)

    def error(values):
        squared = np.mean((np.asarray(values) - truth.contributions.to_numpy()) ** 2)
        return np.sqrt(squared - np.mean(truth.standard_error.to_numpy() ** 2))

    result, seconds = ours(model, rows)
    own = error(result.contributions)
    needed = 2 * (error(theirs(model, result, 2)[0]) / own) ** 2
    tried = int(np.clip(round(needed), 1, MAX_SHAP_PERMUTATIONS))
    values, peer_seconds, peer_predictions = theirs(model, result, tried)
    scale = (error(values) / own) ** 2
    return {
        "table": name,
        "error / mean size": own / truth.contributions.abs().to_numpy().mean(),
        "seconds a row": seconds / len(rows),
        "predictions a row": predictions(model, rows),
        "shap's permutations": tried * scale,
        "shap's predictions a row": peer_predictions * scale,
        "time / shap's": seconds / (peer_seconds * scale),
    }


def predictions(model, rows):
    """How many rows the model is asked about for each one explained, however busy the machine."""
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    with mock.patch.object(model, method, wraps=getattr(model, method)) as counted:
        prudent.explain(model, rows)
    return sum(len(call.args[0]) for call in counted.call_args_list) / len(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4)
    parser.add_argument("--linear", action="store_true", help="one quick member, to try the script")
    given, lines = parser.parse_args(), []
    for name, target, kind in (
        ("credit", "Status", prudent.Classifier),
        ("bikes", "bikers", prudent.Regressor),
    ):
        table = prudent.read_table(EXAMPLES / f"{name}.csv")
        table = table.sample(min(len(table), 2000), random_state=0)
        model = kind(members=["linear"] if given.linear else None)
        model.fit(table.drop(columns=target), table[target]).set_params(n_jobs=1)
        new = prudent.read_table(EXAMPLES / f"{name}-new.csv", model.schema_)
        lines.append(measure(name, model, new.sample(given.rows, random_state=0)))
    print(pd.DataFrame(lines).set_index("table").T.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
