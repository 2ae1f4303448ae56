"""What a command loads in a new process, and the cores that it uses."""

import subprocess
import sys

import numpy as np
import pytest

import prudent
from prudent.runtime.threads import thread_count

HEAVY = {
    *("numba", "lightgbm", "matplotlib", "rich", "jinja2", "xlsxwriter", "torch", "dask"),
    *("sklearn.metrics", "sklearn.linear_model", "sklearn.tree", "sklearn.preprocessing"),
}
RUN_AND_LIST = """
import sys
from prudent.cli import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""
COSTS = '[actions.stock]\ncost = "max(outcome - 100, 0)"\n[actions.wait]\ncost = 20\n'


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "costs"),
    [("credit", "Status", None), ("bikes", "bikers", COSTS)],
    ids=["classes", "numbers"],
)
def test_a_small_decision_loads_nothing_heavy(name, target, costs, examples, write):
    table = prudent.read_table(examples / f"{name}.csv").sample(300, random_state=0)
    kind = prudent.Regressor if costs else prudent.Classifier
    prudent.save(kind().fit(table.drop(columns=target), table[target]), "m")
    stated = write("costs.toml", costs) if costs else examples / f"{name}.toml"
    given = "m", examples / f"{name}-new.csv", "--costs", stated, "-o", "out.csv"
    loaded = set(python(RUN_AND_LIST, "decide", *given).split())
    assert "sklearn.base" in loaded
    assert not loaded & HEAVY


@pytest.mark.parametrize("command", ["predict", "decide", "evaluate", "drift"])
@pytest.mark.parametrize(("flags", "cores"), [([], 4), (["--jobs", 1], 1), (["--jobs", 3], 3)])
@pytest.mark.slow
def test_jobs_replaces_the_number_saved_with_the_model(
    command, flags, cores, run, credit, examples, write, monkeypatch
):
    policy, seen = prudent.load(credit), []
    policy.model.n_jobs = 2
    prudent.save(policy, "m")

    def probabilities(blend, coded):
        seen.append((len(coded), thread_count(-1)))
        return np.full((len(coded), 2), 0.5)

    monkeypatch.setattr("joblib.effective_n_jobs", lambda n: 5 + n if n < 0 else n)
    monkeypatch.setattr(type(policy.model.blend_), "probabilities", probabilities)
    rows = write("rows.csv", prudent.read_table(examples / "credit-new.csv")[:10])
    run(command, "m", rows, *flags)
    assert seen[-1] == (10, cores)
