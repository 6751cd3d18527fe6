"""Formulas, against design matrices built by hand and, where it is installed, against R."""

import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import command
import osculate
from osculate import GLMRegressor, LogisticRegression


@pytest.fixture
def table(rng):
    n = 600
    frame = pd.DataFrame({"x": rng.uniform(1, 9, n), "z": rng.normal(size=n), "years": rng.uniform(0.2, 2, n)})
    frame = frame.assign(a=rng.choice(list("pqr"), n), b=rng.choice(list("uv"), n), code=rng.integers(1, 4, n))
    return frame.assign(y=rng.poisson(frame.years * np.exp(0.1 * frame.x + 0.3 * frame.z * (frame.a == "q"))))


def orthogonal(x, degree):
    """R's poly(): the orthonormalised powers, each with a positive leading coefficient."""
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return list((q * np.sign(np.diag(r))).T[1:])


BY_HAND = {
    "x + z": lambda t: [t.x, t.z],
    "log(x) + sqrt(x) + log1p(years)": lambda t: [np.log(t.x), np.sqrt(t.x), np.log1p(t.years)],
    "I(x^2 / years) + clip(z, -1, 0.5)": lambda t: [t.x**2 / t.years, t.z.clip(-1, 0.5)],
    "a*z": lambda t: [t.a == "q", t.a == "r", t.z, (t.a == "q") * t.z, (t.a == "r") * t.z],
    "a:z": lambda t: [(t.a == level) * t.z for level in "pqr"],
    "a*b": lambda t: [t.a == "q", t.a == "r", t.b == "v", *((t.a == level) & (t.b == "v") for level in "qr")],
    "(x + z + years)^2 - x:z": lambda t: [t.x, t.z, t.years, t.x * t.years, t.z * t.years],
    "poly(x, 3)": lambda t: orthogonal(t.x.to_numpy(), 3),
    "cut(x, c(0, 3, 6, 10))": lambda t: [t.x.between(3, 6, "right"), t.x > 6],
    "factor(code)": lambda t: [t.code == 2, t.code == 3],
    ". - a - b - years": lambda t: [t.x, t.z, t.code],
}


@pytest.mark.parametrize("terms", BY_HAND)
def test_coefficients_are_those_of_the_design_built_by_hand(table, terms):
    model = GLMRegressor(loss="poisson", formula=f"y ~ {terms} + offset(log(years))", tol=1e-14).fit(table)
    design = np.column_stack([np.ones(len(table)), *BY_HAND[terms](table)]).astype(float)
    peer = sm.GLM(table.y, design, sm.families.Poisson(), offset=np.log(table.years)).fit(tol=1e-13)
    np.testing.assert_allclose([model.intercept_, *model.coef_], peer.params, atol=1e-6)
    # Ten rows alone have other ranges and moments, which must not matter.
    np.testing.assert_allclose(model.predict(table[:10].drop(columns="y")), peer.fittedvalues[:10], rtol=1e-6)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_coefficients_are_those_of_r(table, tmp_path):
    formulas = [terms for terms in BY_HAND if "clip" not in terms]
    formulas += ["a - 1", "0 + x + a*b", "a + a:b", "poly(x, 2)*b", "cut(x, 4) + z", "(a + b + z)^3", "b/z"]
    formulas = [f"y ~ {terms} + offset(log(years))" for terms in formulas]
    table.to_csv(tmp_path / "t.csv", index=False)
    fits = [f"cat(format(coef(glm({each}, poisson, t, epsilon=1e-14)), digits=15), '\\n')" for each in formulas]
    (tmp_path / "fit.R").write_text("\n".join(["t <- read.csv('t.csv', stringsAsFactors=TRUE)", *fits]))
    lines = subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for formula, line in zip(formulas, lines.splitlines(), strict=True):
        model = GLMRegressor(loss="poisson", formula=formula, tol=1e-14).fit(table)
        ours = [model.intercept_, *model.coef_] if model.intercept_ else model.coef_
        np.testing.assert_allclose(ours, np.array(line.split(), float), atol=1e-6, err_msg=formula)


def test_a_matrix_has_numbered_columns(rng):
    X = rng.uniform(1, 2, size=(200, 3))
    model = GLMRegressor(formula="log(x0) + x1:x2").fit(X, 2 * np.log(X[:, 0]) - X[:, 1] * X[:, 2] + 5)
    np.testing.assert_allclose([model.intercept_, *model.coef_], [5, 2, -1], atol=1e-6)
    assert list(model.coef_names_) == ["log(x0)", "x1:x2"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + yaers", r"(?s)'years'.*\^"),
        ("y ~ lgo(x)", "no function 'lgo'.*log"),
        ("y ~ x +", "should come here"),
        ("y ~ s(x)", "needs an additive model"),
        ("y ~ x + y", "is the target"),
        ("log(y) ~ x", r"row 1.*log\(y\) is infinite"),
        ("poly(y, 2) ~ x", "several columns"),
        ("y ~ x + (1 | z)", "needs an additive model"),
        ("Surv(y, z) ~ x", "cox"),
        ("y ~ log(z)", r"log\(z\)"),
        ("y ~ x^2", r"I\("),
        ("y ~ __import__('os')", "no function"),
        ("y ~ " + "(" * 5000 + "x" + ")" * 5000, "nest 32 deep"),
        ("y ~ " + "x + " * 30_000 + "z", "100000 characters"),
        ("w ~ x", "predicts 'w'"),
        ("y ~ 0 * x + z", "cannot be crossed"),
    ],
    ids=range(16),
)
def test_a_mistake_is_named(table, formula, message):
    with pytest.raises(ValueError, match=message):
        GLMRegressor(formula=formula).fit(table)


def test_the_terms_sum_to_the_score(table):
    model = LogisticRegression(formula="a*z + poly(x, 2)").fit(table, table.code)
    parts = model.predict_terms(table)
    assert list(model.term_names_) == ["a", "z", "poly(x, 2)", "a:z"]
    np.testing.assert_allclose(parts.sum(axis=1) + model.baseline_, model.decision_function(table), atol=1e-12)
    np.testing.assert_allclose(parts.mean(axis=0), 0, atol=1e-12)


def test_the_command_and_python_share_a_formula(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = table.rename(columns={"x": "age of car"})
    table.to_csv("t.csv", index=False)
    formula = "y ~ poly(`age of car`, 2) + a*z + factor(code) + offset(log(years))"
    command.run("fit", "t.csv", "--formula", formula, "--loss", "poisson", "--alpha", 0, "-o", "m.osc")
    fitted, loaded = GLMRegressor(loss="poisson", formula=formula).fit(table), osculate.load("m.osc")
    assert loaded.formula == formula
    table.drop(columns=["b", "y"]).to_csv("new.csv", index=False)
    np.testing.assert_allclose(command.predict("new.csv"), fitted.predict(table), rtol=1e-4)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(loaded)).predict(table), command.predict("new.csv"), 1e-12)
