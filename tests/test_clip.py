"""`clip=` on the regressors other than the neuron, and the note that suggests it."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import osculate
from command import fit, predict, run
from osculate import AdditiveRegressor, GLMRegressor, KernelRegressor

N = 1200
WILD = [7, 150, 151, 600, 901, 1199]
MODELS = [
    GLMRegressor(),
    GLMRegressor(loss="gamma"),
    KernelRegressor(n_centers=60),
    AdditiveRegressor(interactions=0),
]


def amounts(rng, rows=N):
    X = rng.normal(size=(rows, 3))
    return X, 10 + 2 * X[:, 0] + np.sin(X[:, 1]) + 0.3 * rng.normal(size=rows)


def corrupted(y):
    return np.where(np.isin(np.arange(len(y)), WILD), 1000 * y, y)


def with_clip(model, clip="auto"):
    return clone(model).set_params(clip=clip)


@pytest.mark.parametrize("model", MODELS)
def test_wild_rows_are_left_out_and_named_and_clean_labels_are_untouched(rng, model):
    X, y = amounts(rng)
    found = with_clip(model).fit(X, corrupted(y))
    assert found.diagnostics_.clipped_rows.tolist() == WILD and found.diagnostics_.n_clipped == 6
    assert any("6 labels" in note and "row 901" in note for note in found.report_.notes)
    assert found.predict(X) == pytest.approx(clone(model).fit(X, y, 1.0 * (corrupted(y) == y)).predict(X))
    clean = with_clip(model).fit(X, y)
    assert clean.diagnostics_.n_clipped == 0 and (clean.predict(X) == clone(model).fit(X, y).predict(X)).all()


@pytest.mark.parametrize("model", MODELS)
def test_a_number_cuts_the_labels(rng, model):
    X, y = amounts(rng)
    y = y if model.loss == "gamma" else y - 10
    level = np.quantile(abs(y), 0.9)
    found = with_clip(model, level).fit(X, y)
    assert found.diagnostics_.clipped_rows.tolist() == np.flatnonzero(abs(y) > level).tolist()
    assert found.predict(X) == pytest.approx(clone(model).fit(X, y.clip(-level, level)).predict(X))


def explained(rng):
    X, y = amounts(rng)
    frame, rare = pd.DataFrame(X, columns=list("abc")), np.arange(N) % 80 == 3
    yield GLMRegressor(), frame.assign(g=np.where(rare, "firm", "person")), np.where(rare, 1000 * y, y)
    yield GLMRegressor(), X, np.exp(3 * X[:, 0] + 0.5 * rng.normal(size=N))
    yield GLMRegressor(loss="tweedie"), X, rng.exponential(1000, N) * (rng.random(N) < 0.04)
    years = np.where(rare, 500.0, 1.0)
    yield GLMRegressor(loss="poisson", exposure_column="e"), frame.assign(e=years), 1.0 * rng.poisson(5 * years)
    for model in MODELS[2:]:
        yield model, X, y + 3000 * np.exp(-(((X[:, 2] - 1.8) / 0.2) ** 2))


def test_large_labels_that_have_a_cause_stay(rng):
    for model, X, y in explained(rng):
        assert with_clip(model).fit(X, y).diagnostics_.n_clipped == 0, model


def test_a_label_is_judged_by_its_own_row(rng):
    X, y = amounts(rng)
    is_firm = np.arange(N) % 40 == 3
    y = np.where(is_firm, 1000 * y, y)
    assert y.max() > corrupted(y)[WILD].min()
    found = GLMRegressor(clip="auto").fit(np.c_[X, is_firm], corrupted(y))
    assert found.diagnostics_.clipped_rows.tolist() == WILD


def test_labels_far_from_zero_or_negative_with_weights_offsets_and_sparse_rows(rng):
    X, y = amounts(rng)
    offset, weights = rng.normal(size=N), rng.uniform(1, 2, N) * (np.arange(N) != WILD[0])
    found = GLMRegressor(clip="auto").fit(sp.csr_matrix(X), 1e9 - corrupted(y) + offset, weights, offset)
    assert found.diagnostics_.clipped_rows.tolist() == WILD[1:] and found.coef_[0] == pytest.approx(-2, abs=0.05)


@pytest.mark.parametrize("model", MODELS)
def test_with_no_clip_a_note_names_the_rows_and_the_setting(rng, model):
    X, y = amounts(rng)
    (note,) = [note for note in clone(model).fit(X, corrupted(y)).report_.notes if "clip" in note]
    assert "clip='auto'" in note and all(f"row {row}" in note for row in WILD)
    assert not any("clip" in note for note in clone(model).fit(X, y).report_.notes)


def test_no_note_where_the_loss_is_shared_or_robust_or_nothing(rng):
    X, y = amounts(rng)
    heavy = np.exp(2 * X)
    for model, rows, labels in [
        (GLMRegressor(loss="poisson"), X, rng.poisson(heavy[:, 0])),
        (GLMRegressor(loss="logcosh"), X, corrupted(y)),
        (GLMRegressor(), heavy, heavy[:, 0]),
    ]:
        assert not any("clip" in note for note in model.fit(rows, labels).report_.notes)


def test_what_is_refused_and_what_is_kept(rng, tmp_path):
    X, y = amounts(rng)
    for clip, rows, labels in [(0, X, y), ("yes", X, y), ("auto", da.from_array(X), y)]:
        with pytest.raises((ValueError, TypeError), match="clip"):
            GLMRegressor(clip=clip).fit(rows, labels)
    for rows in (1, 2, 8):
        assert np.isfinite(GLMRegressor(clip="auto").fit(X[:rows], corrupted(y)[:rows]).predict(X)).all()
    GLMRegressor(clip="auto").fit(X, y).save(tmp_path / "m.osc")
    assert osculate.load(tmp_path / "m.osc").clip == "auto"


@pytest.mark.parametrize("flags", [(), ("--additive", "--interactions", 0), ("--kernel", "rbf", "--n-centers", 60)])
def test_the_command_line_names_lines_of_the_file(rng, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    X, y = amounts(rng)
    labels = np.where(np.arange(N) == 2, np.nan, corrupted(y))
    pd.DataFrame(X, columns=list("abc")).assign(y=labels).to_csv("a.csv", index=False)
    said = fit("a.csv", "--loss", "squared", *flags)
    assert "--clip auto" in said and all(f"line {row + 2}" in said for row in WILD)
    done = run("fit", "a.csv", "--target", "y", "--loss", "squared", "--clip", "auto", "-o", "m.osc", "--json", *flags)
    assert json.loads(done.stdout)["clipped_rows"] == [row + 1 for row in WILD] and "line 903" in done.stderr
    assert np.mean((predict("a.csv") - y) ** 2) < 0.25 and osculate.load("m.osc").clip == "auto"


def test_rows_on_disk_give_the_same_model(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = amounts(rng, 400_000)
    y[::1000] *= 1000
    pd.DataFrame(X, columns=list("abc")).assign(y=y).to_parquet("a.parquet")
    flags = ("--loss", "squared", "--alpha", 0, "--clip", "auto", "--memory-limit", "64MB")
    said = fit("a.parquet", *flags)
    assert "400 labels" in said and "temporary" in said
    kept = np.arange(len(y)) % 1000 > 0
    assert osculate.load("m.osc").coef_ == pytest.approx(np.linalg.lstsq(np.c_[X, y * 0 + 1][kept], y[kept])[0][:3])
    assert "--clip" in fit("a.parquet", "--loss", "logistic", "--clip", "auto", status=2)
