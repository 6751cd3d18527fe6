"""Python and the command line do what the manual's table says. A test in Rust walks it for every source of rows."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import osculate
from command import run

# The estimator, its parameters, and the flags that choose it.
KINDS = {
    "linear": (osculate.GLMRegressor, {}, []),
    "additive": (osculate.AdditiveRegressor, {}, ["--additive"]),
    "kernel": (osculate.KernelRegressor, {"n_centers": 20}, ["--kernel", "rbf", "--n-centers", "20"]),
    "learned kernel": (osculate.KernelRegressor, {"kernel": "auto"}, ["--kernel", "auto"]),
    "neuron": (osculate.NeuronRegressor, {}, ["--activation", "relu"]),
}


@dataclass
class Feature:
    # A refusal must match this.
    name: str
    parameters: dict = field(default_factory=dict)
    flags: str = ""
    target: tuple = ("y",)
    key: str | None = None
    # What is then asked of the fitted estimator, and of the saved model.
    use: object = None
    command: str = "predict m.osc rows.csv"


def solver(name):
    return Feature("solver", {"solver": name, "max_iter": 100}, f"--solver {name} --max-iter 100")


def interval(kind):
    return Feature(
        "kind",
        {"intervals": True},
        "--intervals",
        use=lambda model, X, y, key: model.predict_interval(X, kind=kind),
        command=f"predict m.osc rows.csv --interval 0.9 --interval-kind {kind}",
    )


FEATURES = {
    "a formula": Feature("formula", {"formula": "log(x+9)+town"}, "--formula log(x+9)+town"),
    "a reference level": Feature(
        "reference", {"reference": {"town": "Kiel"}, "formula": "x+town"}, "--reference town=Kiel --formula x+town"
    ),
    "crosses": Feature("cross", {"crosses": [("town", "plan")]}, "--cross town:plan"),
    "hashing": Feature("hash.bits", {"hash_bits": 6}, "--hash-bits 6"),
    "special codes": Feature("special", {"special": {"x": [999]}}, "--special x=999"),
    "bands": Feature("bands", {"bands": 8}, "--bands 8"),
    "monotone terms": Feature("monotone", {"monotone": {"x": "increasing"}}, "--monotone x=increasing"),
    "a given alpha": Feature("alpha", {"alpha": 1e-4}, "--alpha 1e-4"),
    "an L1 penalty": Feature("l1.ratio|alpha", {"l1_ratio": 1, "alpha": 1e-3}, "--l1-ratio 1 --alpha 1e-3"),
    "the group lasso": Feature(
        "l1.groups|l1.ratio|alpha",
        {"l1_groups": "terms", "l1_ratio": 1, "alpha": 1e-3},
        "--l1-groups terms --l1-ratio 1 --alpha 1e-3",
    ),
    "a path of coefficients": Feature(
        "path|l1.ratio|alpha",
        {"l1_ratio": 1, "alpha": 1e-3},
        "--l1-ratio 1 --alpha 1e-3 --path path.csv",
        use=lambda model, X, y, key: model.path(X, y),
    ),
    "survival times": Feature("loss", {"loss": "cox"}, "--loss cox"),
    "a choice of link": Feature(
        "link|loss", {"link": "probit", "loss": "binomial"}, "--link probit --loss binomial", ("share",)
    ),
    "several targets": Feature("several targets|1d array", target=("y", "share")),
    "clipping": Feature("clip", {"clip": "auto"}, "--clip auto"),
    "free text": Feature("text", {"text_features": ["town"]}, "--text town"),
    "a time limit": Feature("time.limit", {"time_limit": 1e4}, "--time-limit 1e4"),
    "groups": Feature("groups", flags="--groups key", key="groups"),
    "times": Feature("times", flags="--holdout-last key", key="times"),
    "the solver `newton-path`": solver("newton-path"),
    "the solvers `gd` and `nesterov`": solver("nesterov"),
    "the solver `sgd`": solver("sgd"),
    "the solvers `sag`, `saga`, `svrg` and `katyusha`": solver("svrg"),
    "a race of solvers": Feature("race"),
    "a summary": Feature("summary", use=lambda model, X, y, key: model.summary(X, y), command=""),
    "robust and clustered errors": Feature(
        "summary|cluster|--errors",
        flags="--errors HC1 --cluster key",
        use=lambda model, X, y, key: model.summary(X, y, robust="HC1", cluster=key),
    ),
    "intervals for the mean": interval("mean"),
    "intervals for a new observation": interval("prediction"),
    "evaluation": Feature(
        "evaluate",
        use=lambda model, X, y, key: model.evaluate(X, y, by="town"),
        command="evaluate m.osc rows.csv --by town",
    ),
    "the stability index": Feature(
        "stability", use=lambda model, X, y, key: model.stability(X, X), command="stability m.osc rows.csv rows.csv"
    ),
    "terms and reasons": Feature(
        "terms", use=lambda model, X, y, key: model.predict_terms(X), command="predict m.osc rows.csv --reasons 1"
    ),
    "residuals": Feature(
        "residuals",
        use=lambda model, X, y, key: model.residuals(X, y),
        command="predict m.osc rows.csv --residuals",
    ),
    "leverage": Feature(
        "leverage", use=lambda model, X, y, key: model.leverage(X, y), command="predict m.osc rows.csv --leverage"
    ),
    "marginal effects": Feature(
        "marginal",
        use=lambda model, X, y, key: model.marginal_effects(*dask.compute(X)),
        command="effects m.osc rows.csv",
    ),
    "anova": Feature("anova", use=lambda model, X, y, key: osculate.anova(model, model), command="anova m.osc m.osc"),
    "ONNX": Feature(
        "export", use=lambda model, X, y, key: model.to_onnx(), command="export m.osc --format onnx -o m.onnx"
    ),
    "SQL and rating tables": Feature(
        "SQL", use=lambda model, X, y, key: (model.to_sql(), model.to_table()), command="export m.osc --format sql"
    ),
}


def manual_cells():
    text = (Path(__file__).parents[1] / "docs" / "models.md").read_text()
    titles, _, *rows = [
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in text[text.index("| feature |") :].split("\n\n")[0].splitlines()
    ]
    return [(kind, row[0], cell) for row in rows for kind, cell in zip(titles[1:], row[1:], strict=True)]


def cells(every):
    """Without --large, the learned kernel has only its refusals, and the others one cell in `every`."""
    return [
        pytest.param(*cell, marks=() if is_quick else pytest.mark.large)
        for place, cell in enumerate(manual_cells())
        for is_quick in [cell[2] != "yes" or (cell[0] != "learned kernel" and place % every == 0)]
    ]


@pytest.fixture
def rows(rng):
    frame = pd.DataFrame({"x": rng.random(90), "town": rng.choice(["Bonn", "Kiel"], 90), "key": np.arange(90) // 3})
    frame["plan"] = rng.choice(["basic", "plus"], 90)
    frame["y"] = 1 + 3 * frame.x + (frame.town == "Kiel") + 0.2 * rng.random(90)
    return frame.assign(share=frame.y / 6)


def in_python(kind, feature, rows):
    estimator, parameters, _ = KINDS[kind]
    model = estimator(**parameters)
    # An additive model has its intervals without being asked.
    model.set_params(**({} if kind == "additive" and "intervals" in feature.parameters else feature.parameters))
    X, y = rows[["x", "town", "plan"]], rows[list(feature.target) if len(feature.target) > 1 else feature.target[0]]
    model.fit(X, y, **({feature.key: rows.key} if feature.key else {}))
    assert feature.use is None or feature.use(model, X, y, rows.key) is not None
    assert model.score(X, y) > 0.9


def check_in_python(kind, name, is_promised, rows):
    if is_promised:
        in_python(kind, FEATURES[name], rows)
    else:
        with pytest.raises((ValueError, AttributeError, TypeError), match=f"{FEATURES[name].name}|robust"):
            in_python(kind, FEATURES[name], rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("kind", "name", "cell"), [each for each in cells(1) if "race" not in each.values[1]])
def test_python(kind, name, cell, rows):
    check_in_python(kind, name, cell != "no", rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("kind", "name", "cell"), [each for each in cells(7) if "race" not in each.values[1]])
def test_dask(kind, name, cell, rows):
    with dask.config.set(scheduler="synchronous"):
        check_in_python(kind, name, cell == "yes", dd.from_pandas(rows, npartitions=2))


@pytest.mark.parametrize(("kind", "name", "cell"), cells(1))
def test_command_line(kind, name, cell, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feature = FEATURES[name]
    keys = ["key"] if "key" in feature.flags else []
    rows[["x", "town", "plan", *feature.target, *keys]].to_csv("rows.csv", index=False)
    flags = ["rows.csv", *KINDS[kind][2], *feature.flags.split(), *(f"--target={each}" for each in feature.target)]
    # The command's default penalty is not one that anova can test under.
    flags += ["--alpha", "0"] if (kind, name) == ("linear", "anova") else []
    if feature.name == "race":
        steps = [["compare", *flags, "--max-passes", "5"]]
    else:
        steps = [["fit", *flags, "-o", "m.osc"], (feature.command or "inspect m.osc --json").split()]
    for step in steps:
        done = run(*step, status=None)
        # A first-order solver may run out of epochs.
        if done.returncode not in (0, 3):
            break
    if not feature.command:
        assert ('"estimates"' in done.stdout) == (cell != "no")
    elif cell == "no":
        assert done.returncode == 2 and re.search(feature.name, done.stderr), done.stderr
    else:
        assert done.returncode == 0, done.stderr
