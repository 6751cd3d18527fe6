"""Each column's share of a kernel model's score."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import osculate
from exported_models import KERNELS, fitted, new_rows
from osculate import KernelRegressor

pytestmark = pytest.mark.filterwarnings("ignore:categories unseen", "ignore:cells far outside")


def check_sums(model, X):
    scores = model.predict_score(X) if hasattr(model, "classes_") else model.predict(X)
    scores = np.log(scores) if getattr(model, "loss", None) == "cox" else scores
    np.testing.assert_allclose(model.predict_terms(X).sum(axis=1) + model.baseline_, scores, atol=1e-7)


@pytest.mark.parametrize("name", KERNELS)
def test_the_shares_sum_to_the_score(name):
    check_sums(fitted(name), new_rows())
    assert list(fitted(name).term_names_) == list(new_rows())


def test_they_do_for_a_wide_sparse_matrix_and_an_old_file(rng):
    X = sp.random(100, 5000, density=0.002, format="csr", random_state=0)
    check_sums(KernelRegressor(alpha=1e-3, standardize=False).fit(X, rng.normal(size=100)), X[:5])
    folder = Path(__file__).parent / "formats"
    check_sums(osculate.load(folder / "format-2-learned-kernel.osc"), pd.read_csv(folder / "rows.csv"))


def test_they_are_shapley_values_where_only_pairs_interact(rng):
    X = rng.normal(1, size=(200, 4))
    model = KernelRegressor(kernel="polynomial", degree=2, alpha=1e-6).fit(X, X[:, 0] * X[:, 1] + X[:, 2] ** 2)
    expected = np.zeros(4)
    for order in itertools.permutations(range(4)):
        points = [np.where(np.isin(range(4), order[:count]), X[0], model.centers_.mean(axis=0)) for count in range(5)]
        expected[list(order)] += np.diff(model.predict(np.array(points))) / math.factorial(4)
    np.testing.assert_allclose(model.predict_terms(X[:1])[0], expected, atol=1e-8)


def test_a_learned_kernel_credits_the_columns_that_matter(rng):
    X = pd.DataFrame(rng.uniform(-2, 2, (800, 4)), columns=["wave", "left", "right", "noise"])
    truths = [np.sin(2 * X.wave), X.left * X.right / 2, X.left * X.right / 2, 0 * X.noise]
    model = KernelRegressor(kernel="auto").fit(X, rng.normal(sum(truths), 0.1))
    assert np.sqrt(np.mean((model.predict_terms(X) - np.transpose(truths)) ** 2, axis=0)).max() < 0.15
