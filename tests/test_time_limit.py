"""Fits with a time limit. No test here reads a clock: a limit is either none at all, or more than enough."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import osculate
from command import fit

MODELS = [
    osculate.LogisticRegression(alpha="auto"),
    osculate.AdditiveClassifier(),
    osculate.KernelClassifier(),
    osculate.KernelClassifier(kernel="auto"),
]


@pytest.fixture
def rows(rng):
    """One class has a single row."""
    X = pd.DataFrame(rng.normal(size=(700, 2)), columns=["a", "b"])
    return X, np.where(X.index == 600, "rare", np.where(rng.normal(X.a, 0.2) > 0, "high", "low"))


@pytest.mark.parametrize("model", MODELS)
def test_no_time_still_gives_a_usable_model(rows, model, tmp_path):
    with pytest.warns(ConvergenceWarning, match=r"time_limit .* a sample of \d+ of the 700 rows"):
        model = clone(model).set_params(time_limit=1e-9).fit(*rows)
    assert model.report_.status == "time_limit" and not model.report_.certified
    assert list(model.classes_) == ["high", "low", "rare"]
    model.save(tmp_path / "m.osc")
    assert osculate.load(tmp_path / "m.osc").score(*rows) > 0.9


@pytest.mark.parametrize("model", MODELS)
def test_ample_time_changes_nothing(rows, model):
    limited = clone(model).set_params(time_limit=1e6).fit(*rows)
    assert limited.report_.status == "converged"
    np.testing.assert_array_equal(limited.predict_proba(rows[0]), clone(model).fit(*rows).predict_proba(rows[0]))


def test_clipped_rows_are_numbered_as_in_the_data(rng):
    X = rng.normal(size=(2000, 2))
    wild = np.arange(0, 2000, 25)
    y = rng.normal(X[:, 0], 0.1) + 1000 * np.isin(np.arange(2000), wild)
    with pytest.warns(ConvergenceWarning):
        found = osculate.GLMRegressor(clip="auto", time_limit=1e-9).fit(X, y).diagnostics_.clipped_rows
    assert len(found) and np.isin(found, wild).all()


def test_a_crf():
    X, y = [[["a"], ["b"]]] * 999 + [[["c"]]], [["A", "B"]] * 999 + [["C"]]
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = osculate.ChainCRF(time_limit=1e-9).fit(X, y)
    assert sorted(model.classes_) == ["A", "B", "C"] and list(model.predict(X[:1])[0]) == ["A", "B"]


def test_the_command_and_bad_limits(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows[0].assign(y=rows[1]).to_csv("rows.csv", index=False)
    assert "reached --time-limit" in fit("rows.csv", "--time-limit", 1e-9, status=3)
    assert osculate.load("m.osc").score(*rows) > 0.9
    assert "above 0" in fit("rows.csv", "--time-limit", 0, status=2)
    with pytest.raises(ValueError, match="time_limit"):
        osculate.LogisticRegression(time_limit=-1).fit(*rows)
