from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import least_squares, minimize
from scipy.special import expit, ndtr

from osculate import NeuronRegressor
from sizes import one_in

pytestmark = pytest.mark.filterwarnings("ignore:the data is far")

N, D = 50_000, 20
ACTIVATIONS = {
    "relu": lambda t: np.maximum(t, 0),
    "leaky_relu": lambda t: np.maximum(t, 0.01 * t),
    "elu": lambda t: np.where(t > 0, t, np.expm1(np.minimum(t, 0))),
    "softplus": lambda t: np.logaddexp(0, t),
    "gelu": lambda t: t * ndtr(t),
    "swish": lambda t: t * expit(t),
}
INPUTS = {
    "gaussian": lambda rng: rng.normal(size=(N, D)),
    "laplace": lambda rng: rng.laplace(size=(N, D)) / 2**0.5,
    "student": lambda rng: rng.standard_t(5, (N, D)) * 0.6**0.5,
    "ternary": lambda rng: rng.integers(-1, 2, (N, D)) * 1.0,
}


def unit(rng):
    direction = rng.normal(size=D)
    return direction / np.linalg.norm(direction)


def corruptions(rng, X, clean, sigma):
    some = rng.random(N) < 0.05
    yield clean + 0.3 * rng.normal(size=N)
    yield np.where(some, 0, clean)
    yield np.where(some, sigma(X @ unit(rng) * 1.7), clean)
    yield np.where(X @ unit(rng) > 2, 3.0, clean)


def best_error(sigma, X, y, start):
    Z = np.c_[X, np.ones(N)]

    def jacobian(w):
        return Z * ((sigma(Z @ w + 1e-6) - sigma(Z @ w - 1e-6)) / 2e-6)[:, None]

    return 2 * least_squares(lambda w: sigma(Z @ w) - y, np.r_[start, 0], jacobian, ftol=1e-4, method="lm").cost / N


# The quick form has each activation once, and each kind of input.
CASES = [
    case
    for turn, name in enumerate(ACTIVATIONS)
    for case in one_in(4, product([name], np.roll(list(INPUTS), turn).tolist()))
]


@pytest.mark.parametrize(("activation", "inputs"), CASES)
def test_recovers_the_neuron(rng, activation, inputs):
    X, w, sigma = INPUTS[inputs](rng), 1.7 * unit(rng), ACTIVATIONS[activation]
    clean, skewed = sigma(X @ w), X * np.logspace(0, -3, D) @ np.linalg.qr(rng.normal(size=(D, D)))[0]

    def error(features, labels, truth, **settings):
        return np.mean(
            (NeuronRegressor(activation=activation, **settings).fit(features, labels).predict(features) - truth) ** 2
        )

    wild = np.where(np.arange(N) % 1000 == 0, 1e4, clean)
    for features in (X, skewed):
        assert error(features, clean, clean) < 1e-10 * clean.var()
        assert error(features, wild, clean) < 1e-3
    for y in corruptions(rng, X, clean, sigma):
        best = best_error(sigma, X, y, w)
        assert error(X, y, y) <= 1.05 * best
        assert error(skewed, y, y) <= 1.05 * best
        assert error(X, y, y, solver="sgd", max_iter=5, tol=1) <= 1.25 * best


PAPER = {"solver": "sgd", "refine": False, "fit_intercept": False}


@pytest.mark.filterwarnings("ignore:the fit did not converge")
@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_sgd_is_the_algorithm_of_the_paper(rng, activation):
    X, y, w = rng.normal(size=(500, D)), 2 * rng.exponential(size=500) - 0.2, np.zeros(D)
    settings = {"activation": activation, "clip": 3.0, "radius": 0.2, "learning_rate": 0.4, **PAPER}
    stream = NeuronRegressor(**settings)
    for _ in range(7):
        w -= 0.4 * X.T @ (np.maximum(ACTIVATIONS[activation](X @ w), 0) - np.clip(y, 0, 3)) / 500
        w *= min(1, 0.2 / np.linalg.norm(w))
        stream.partial_fit(X, y)
    np.testing.assert_allclose(NeuronRegressor(batch_size=500, max_iter=7, **settings).fit(X, y).coef_, w, atol=1e-12)
    np.testing.assert_allclose(stream.coef_, w, atol=1e-12)


@pytest.mark.parametrize("inputs", INPUTS)
def test_the_noise_free_surrogate_is_sharp(rng, inputs):
    X, truth = INPUTS[inputs](rng), unit(rng)
    y = np.maximum(X @ truth, 0)
    model = NeuronRegressor(learning_rate=1.0, clip=None, **PAPER).partial_fit(X, y)
    for distance in np.logspace(-4, 0.3, 12):
        start = truth + distance * unit(rng)
        model.coef_ = start.copy()
        gradient = start - model.partial_fit(X, y).coef_
        assert gradient @ (start - truth) >= 0.1 * distance**2


def test_sgd_falls_geometrically_to_a_floor_that_scales_with_the_noise(rng):
    truth, floors = unit(rng), []
    for noise in (0, 1e-4, 1e-2):
        model, distances = NeuronRegressor(learning_rate=0.5, clip=None, radius=2, **PAPER), []
        for _ in range(120):
            X = rng.normal(size=(1000, D))
            y = np.maximum(X @ truth, 0) + noise * (X[:, 0] > 0)
            distances.append(np.sum((model.partial_fit(X, y).coef_ - truth) ** 2))
        assert all(later < 0.2 * earlier for earlier, later in zip(distances[:10:5], distances[5:15:5], strict=True))
        floors.append(np.mean(distances[-20:]))
    assert floors[0] < 1e-20 and floors[2] < 10 * 1e-2**2
    assert floors[2] / floors[1] == pytest.approx(1e4, rel=0.5)


def test_radius_and_penalty_match_a_general_optimiser(rng):
    X = rng.normal(size=(400, 4)) * (rng.random((400, 4)) < 0.6)
    y, weight = np.maximum(X @ [2, -1, 0, 1] + rng.normal(size=400), 0), rng.random(400)

    def surrogate(theta):
        t = X @ theta[:4] + theta[4]
        return np.average(np.maximum(t, 0) ** 2 / 2 - y * t, weights=weight) + 0.005 * theta[:4] @ theta[:4]

    ball = {"type": "ineq", "fun": lambda theta: 1 - theta[:4] @ theta[:4]}
    expected = minimize(surrogate, np.zeros(5), constraints=ball, tol=1e-14)
    model = NeuronRegressor(radius=1, alpha=0.01, refine=False).fit(sp.csr_matrix(X), y, weight)
    np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], expected.x, atol=1e-5)
    assert model.report_.objective == pytest.approx(expected.fun) and not model.report_.certified


def test_diagnostics(rng):
    X = rng.normal(size=(N, D))
    y = np.maximum(X[:, 0], 0)
    found = NeuronRegressor().fit(X, y).diagnostics_
    assert (found.n_clipped, found.clip) == (0, None)
    assert (found.active_fraction, found.tail) == pytest.approx((0.5, 3), rel=0.05) and found.margin > 0.05
    assert NeuronRegressor(clip=2.0).fit(X, y).diagnostics_.n_clipped == (y > 2).sum()
    with pytest.warns(UserWarning, match="far from the assumptions.*active"):
        NeuronRegressor().fit(X, np.maximum(X[:, 0] - 2.5, 0))
