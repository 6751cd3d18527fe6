"""An automatic choice does not hang on the unit of a weight, on copied rows, or on a degenerate table."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from osculate import GLMRegressor, KernelRegressor, LogisticRegression, NeuronRegressor

pytestmark = pytest.mark.filterwarnings("ignore:the best alpha")


def weak_signal(rng, rows=300, columns=80):
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) / 10 + rng.normal(size=rows)


@pytest.mark.parametrize("estimator", [GLMRegressor(), GLMRegressor(l1_ratio=1), KernelRegressor()])
def test_the_unit_of_the_weights_has_no_say(rng, estimator):
    (X, y), weights = weak_signal(rng), rng.integers(1, 400, 300)
    alphas = [estimator.set_params(alpha="auto").fit(X, y, weights * unit).alpha_ for unit in (1, 1 / 365, 1000)]
    assert alphas == pytest.approx([alphas[0]] * 3, rel=1e-6)


@pytest.mark.parametrize("estimator", [GLMRegressor(), KernelRegressor()])
@pytest.mark.parametrize("columns", [1, 80])
@pytest.mark.parametrize("copies", [2, 7])
def test_copies_of_the_table_have_no_say(rng, estimator, columns, copies):
    X, y = weak_signal(rng, columns=columns)
    rows = rng.permutation(np.tile(np.arange(300), copies))
    once = estimator.set_params(alpha="auto").fit(X, y).alpha_
    assert estimator.fit(X[rows], y[rows]).alpha_ == pytest.approx(once, rel=1e-6)
    assert any("copies" in note for note in estimator.report_.notes)


@pytest.mark.parametrize("form", ["lasso", "cluster", "sparse", "categories"])
def test_resampled_rows_do_not_collapse_the_penalty(rng, form):
    X, y = weak_signal(rng)
    if form == "sparse":
        X = sp.csr_matrix((X > 1.3).astype(float))
    elif form == "categories":
        X = pd.DataFrame(rng.integers(40, size=(300, 3)).astype(str), columns=list("abc"))
    rows, model = rng.integers(300, size=2400), GLMRegressor(alpha="auto", l1_ratio=float(form == "lasso"))
    once, table = model.fit(X, y).alpha_, X.iloc[rows] if form == "categories" else X[rows]
    assert model.fit(da.from_array(table, (600, -1)) if form == "cluster" else table, y[rows]).alpha_ > once / 11


def test_a_copied_table_of_few_cells_chooses_as_the_table_does(rng):
    table = pd.DataFrame({"level": rng.integers(100, size=400).astype(str)})
    y, rows = rng.logistic(size=400) + rng.normal(size=100)[table.level.astype(int)] > 0, np.tile(np.arange(400), 3)
    once, thrice = (LogisticRegression(alpha="auto").fit(table.iloc[at], y[at]).alpha_ for at in (rows[:400], rows))
    assert thrice == pytest.approx(once, rel=1e-6)


def test_equal_rows_may_be_separate_observations(rng):
    table = pd.DataFrame({"level": pd.Categorical(np.tile(np.arange(30), 20))})
    y = rng.normal(size=30)[table.level.astype(int)]
    assert GLMRegressor(alpha="auto").fit(table, y).predict(table) == pytest.approx(y, abs=0.01)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_a_table_of_tallies_is_not_held_out_a_cell_at_a_time(unit):
    table, counts = pd.DataFrame({"level": list("aabbccdd")}), np.array([31, 170, 150, 52, 99, 104, 12, 190])
    model = LogisticRegression(alpha="auto").fit(table, [0, 1] * 4, unit * counts)
    assert model.predict_proba(table[::2])[:, 1] == pytest.approx(counts[1::2] / counts.reshape(4, 2).sum(1), abs=0.05)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("X", [np.zeros((50, 2)), np.full((50, 1), 0.1), sp.csr_matrix(np.ones((50, 3)))])
def test_constant_features_end_at_the_mean(rng, X, l1_ratio):
    y = rng.normal(size=50)
    assert GLMRegressor(alpha="auto", l1_ratio=l1_ratio).fit(X, y).predict(X) == pytest.approx(np.full(50, y.mean()))


def test_only_data_that_is_free_of_noise_is_called_so(rng):
    for noise in [1.0] * 10 + [0.0]:
        X = rng.normal(size=(100, 4))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            GLMRegressor(alpha="auto", l1_ratio=1).fit(X, X @ [1, -0.5, 0.3, 0.7] + noise * rng.normal(size=100))
        assert any("free of noise" in str(warning.message) for warning in caught) == (noise == 0)


def test_a_wide_path_keeps_its_coefficients(rng):
    X = sp.random(200, 4000, 0.02, format="csr", random_state=0)
    path = GLMRegressor(alpha="auto", l1_ratio=1).fit(X, X @ rng.normal(size=4000)).path_
    assert path.coefficients.shape == (len(path.alphas), 4000)


@pytest.mark.filterwarnings("ignore:the data is far")
@pytest.mark.parametrize(("threshold", "wild_share", "noise"), [(1.5, 0.01, 0), (2, 0.02, 0), (1.5, 0.01, 1e-3)])
def test_the_neuron_clips_wild_labels_when_most_are_zero(rng, threshold, wild_share, noise):
    X = rng.normal(size=(20_000, 5))
    y = np.maximum(X[:, 0] - threshold, 0)
    labels = np.where(rng.random(len(y)) < wild_share, 9999, y + noise * rng.normal(size=len(y)))
    assert np.std(NeuronRegressor().fit(X, labels).predict(X) - y) < 0.9 * y.std()


@pytest.mark.filterwarnings("ignore:the data is far")
def test_the_neuron_keeps_a_rare_signal_that_dwarfs_the_noise(rng):
    X = rng.normal(size=(20_000, 5))
    y = np.maximum(X[:, 0] - 1.8, 0)
    model = NeuronRegressor().fit(X, y + 1e-3 * rng.normal(size=len(y)))
    assert np.std(model.predict(X) - y) < 0.05 * y.std()
