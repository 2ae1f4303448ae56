"""Lists the promised interface, one fact a line, so that a later release can be held to it.

That is every flag, output column and JSON key, and the Python names that the manual shows.
Run `python tests/interface/surface.py VERSION` before a release, and commit `released/VERSION.txt`.
"""

import contextlib
import csv
import inspect
import io
import json
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import prudent
from prudent.cli import main

RELEASED = Path(__file__).with_name("released")
EXAMPLES = Path(__file__).parents[2] / "examples"
BASES = ("Model", "RegressorModel", "ClassifierModel")
SPECIAL = {"__init__", "__call__", "__getitem__", "__len__"}
HOOKS = SPECIAL | {"_fit", "_belief", "_mean", "_probabilities", "_doubt"}

# In order, as later commands read what earlier ones wrote.
RUNS = {
    "fit classes": "fit iris.csv --target Species --costs iris.toml -o a --model linear "
    "--importance --json",
    "fit numbers": "fit mcycle.csv --target accel --costs bikes.toml -o b --model linear --json",
    "fit tests": "fit penguins.csv --target species --costs penguins.toml -o c --model linear "
    "--json",
    "predict classes": "predict a iris.csv --uncertainty --conformal iris.csv",
    "predict numbers": "predict b mcycle.csv --quantile 0.2 --above 5 --uncertainty "
    "--conformal mcycle.csv",
    "decide classes": "decide a iris.csv",
    "decide numbers": "decide b mcycle.csv",
    "decide tests": "decide c penguins.csv",
    "evaluate classes": "evaluate a iris.csv --json",
    "evaluate numbers": "evaluate b mcycle.csv --json",
    "show classes": "show a --json",
    "show numbers": "show b --json",
    "curve": "curve mcycle.csv --x times --y accel --at 10 --max-order 2 --json",
    "explore": "explore iris.csv --target Species --clusters 2 --json",
    "explore rows": "explore iris.csv --clusters 2 -o -",
    "explain": "explain a iris.csv --changeable Petal.Length --json",
    "explain rows": "explain a iris.csv --changeable Petal.Length",
    "drift": "drift a iris.csv --json",
    "fit action": "fit offers.csv --target result --action offer --costs offers.toml -o d "
    "--model linear --json",
    "predict action": "predict d offers-new.csv",
    "decide action": "decide d offers-new.csv --explore 0.1 --seed 0",
    "show action": "show d --json",
    "fit censored": "fit churn.csv --target tenure --censored status=='active' --survived tenure "
    "--costs churn.toml -o e --model linear --json",
    "predict censored": "predict e churn.csv",
    "decide censored": "decide e churn.csv",
    "predict total": "predict b mcycle.csv --total",
    "forecast": "forecast sales.csv --target units --time date --series shop --series item "
    "--ignore price --ignore cost --horizon 2 --costs bikes.toml --save f -o f.csv --json",
    "forecast rows": "forecast sales.csv --load f --costs bikes.toml",
    "forecast total": "forecast sales.csv --load f --total",
    "forecast by": "forecast sales.csv --load f --by shop",
    "order": "order sales.csv --stock stock.csv --costs stock.toml --target units --time date "
    "--series shop --series item --effort quick",
    "experiment": "experiment signups.csv --target retained --action version --json",
    "fit price": "fit coffee.csv --target units --action price --costs coffee.toml -o g "
    "--model linear --json",
    "decide price": "decide g coffee-new.csv",
    "fit targets": "fit defaults.csv --target default --target loss --costs defaults.toml -o h "
    "--model linear --json",
    "decide targets": "decide h defaults.csv",
}


def python_surface():
    """Each public name, with its arguments and its members."""
    yield from _names("prudent", prudent)
    base = import_module("prudent.models.base")
    for name in BASES:
        yield from _described(f"prudent.models.base.{name}", getattr(base, name), HOOKS)


def result_surface():
    """The members of results, whose classes have no public name."""
    table = prudent.read_table(EXAMPLES / "mcycle.csv")
    X, y = table[["times"]], table["accel"]
    model = prudent.Regressor(members=["linear"]).fit(X, y)
    results = {
        "summary_": model.summary_,
        "held_out_": model.held_out_,
        "evaluate()": prudent.evaluate(model, X, y),
        "fit_curve()": prudent.fit_curve(X, y, max_order=2),
        "explore()": prudent.explore(table, clusters=2),
    }
    for name, result in results.items():
        yield from _members(name, type(result), set())


def shell_surface():
    """Each command's flags, its output columns and its JSON keys."""
    for command in {"serve", "refit", "export", *(run.split()[0] for run in RUNS.values())}:
        for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", _printed([command, "--help"])):
            yield f"$ {command} {flag}"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, run in RUNS.items():
            text = _printed([_located(word) for word in run.split()])
            if "--json" in run:
                yield from (f"$ {name}: key {key}" for key in _keys(json.loads(text), ""))
            else:
                header = next(csv.reader(io.StringIO(text)))
                yield from (f"$ {name}: column {column}" for column in header)
        yield from _served("a")


def _served(model_file):
    """The JSON keys of the service's replies."""
    from fastapi.testclient import TestClient

    from prudent.server import Service, create_app

    row = prudent.read_table(EXAMPLES / "iris.csv").iloc[0, :4].to_dict()
    bodies = dict.fromkeys(("predict", "decide", "explain"), {"rows": [row]})  # noqa: RUF024
    bodies["outcomes"] = {"rows": [{"id": 1, "outcome": "setosa"}]}
    app = create_app(Service(prudent.load(model_file), log="log"))
    with TestClient(app, base_url="http://127.0.0.1") as client:
        replies = {route: client.post(f"/{route}", json=body) for route, body in bodies.items()}
        replies["health"] = client.get("/health")
    for route, reply in replies.items():
        assert reply.status_code == 200, reply.text
        yield from (f"$ serve /{route}: key {key}" for key in _keys(reply.json(), ""))


def _names(path, module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from _names(f"{path}.{name}", value)
        else:
            yield from _described(f"{path}.{name}", value, SPECIAL)


def _described(path, value, hooks):
    yield path
    if inspect.isclass(value):
        yield from _members(path, value, hooks)
    elif callable(value):
        yield _arguments(path, value)


def _members(path, kind, hooks):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("prudent.")]
    for name in {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}:
        if name in hooks or not name.startswith("_"):
            member = getattr(kind, name, None)
            # scikit-learn adds the methods that route metadata.
            if inspect.isroutine(member) and callable(member) and not name.endswith("_request"):
                yield _arguments(f"{path}.{name}", member)
            else:
                yield f"{path}.{name}"


def _arguments(path, function):
    """As `f(a, b=1, *, c=2)`. A default that is no plain value is written as `...`."""
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        plain = isinstance(each.default, str | float | int | None) or each.default == ()
        default = "" if each.default is each.empty else f"={each.default!r}" if plain else "=..."
        words.append(f"{stars}{each.name}{default}".replace(", ", ","))
    return f"{path}({', '.join(word for word in words if word != 'self')})"


def shown_words(root):
    """The words in the code of the README, the manual and the examples in this folder."""
    pages = [root / "README.md", *root.glob("docs/*.md"), root / "examples/README.md"]
    prose = "\n".join(page.read_text("utf-8") for page in pages if page.exists())
    code = re.findall(r"```.*?```|``.*?``|`[^`]+`", prose, re.DOTALL)
    code += [script.read_text("utf-8") for script in root.glob("examples/*.py")]
    return set(re.findall(r"\w+", " ".join(code))) | SPECIAL


def promised(lines, words):
    """Those Python facts whose every name is shown, without the optional arguments that are not."""
    for line in lines:
        path, arguments = _call(line) or (line, None)
        if not set(re.findall(r"\w+", path)) <= words:
            continue
        if arguments is None:
            yield line
            continue
        split = len(_positional(arguments))
        shown = ["=" not in word or word.partition("=")[0] in words for word in arguments]
        # An argument before a shown one holds that one's position.
        kept = [word for at, word in enumerate(arguments) if shown[at] or any(shown[at:split])]
        yield f"{path}({', '.join(kept[:-1] if kept[-1:] == ['*'] else kept)})"


def broken(released, current):
    """The released facts that fail. A function may gain defaults or optional arguments."""
    current = set(current)
    calls = dict(filter(None, map(_call, current)))
    return [
        line
        for line in released
        if line not in current
        and not ((call := _call(line)) and call[0] in calls and _accepts(calls[call[0]], call[1]))
    ]


def _call(line):
    found = re.fullmatch(r"(\S*\w)\((.*)\)", line)
    return found and (found[1], [word for word in found[2].split(", ") if word])


def _positional(words):
    return words[: next((at for at, word in enumerate(words) if word[0] == "*"), len(words))]


def _accepts(now, then):
    # An argument that was required may have gained a default.
    now = [name if (name := word.partition("=")[0]) in then else word for word in now]
    return (
        _positional(now)[: len(_positional(then))] == _positional(then)
        and set(then) - {"*"} <= set(now)
        and all("=" in word or word[0] == "*" for word in set(now) - set(then))
    )


def _located(word):
    return str(EXAMPLES / word) if (EXAMPLES / word).is_file() else word


def _printed(words):
    out = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()) as err:
        code = main(words)
    assert code == 0, err.getvalue()
    return out.detach().getvalue().decode()


def _keys(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")


if __name__ == "__main__":
    names = promised([*python_surface(), *result_surface()], shown_words(EXAMPLES.parent))
    lines = sorted({*names, *shell_surface()})
    (RELEASED / f"{sys.argv[1]}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
