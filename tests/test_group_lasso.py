"""The group lasso and paths of coefficients, by their conditions of optimality."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import lasso_path

import osculate
from command import estimates, fit
from osculate import GLMRegressor, LogisticRegression
from reference import efron


def problem(rng, rows, columns, size, kind="plain"):
    X = rng.normal(size=(rows, columns))
    if kind == "raw":
        X = (X.cumsum(axis=1) / 100 + rng.normal(size=(rows, 1))) * 10 ** rng.uniform(-2, 2, columns) + 50
    if kind == "sparse":
        X = sp.csr_matrix(X * (rng.random(X.shape) < 0.02))
    groups = rng.permutation(columns) // size
    score = X @ (rng.normal(size=columns) * (groups < 3))
    return X, groups, 2 * (score - score.mean()) / score.std()


def violation(model, X, slopes, groups):
    """The most by which a group or the intercept misses its condition, given each row's share of the slope."""
    alpha, share, slopes = model.alpha_, model.l1_ratio, slopes.reshape(X.shape[0], -1)
    coefficients = np.atleast_2d(model.coef_).T
    gradient, found = X.T @ slopes + alpha * (1 - share) * coefficients, [np.abs(slopes.sum(axis=0)).max()]
    for own, slope in ((coefficients[groups == each], gradient[groups == each]) for each in np.unique(groups)):
        weight, length = alpha * share * np.sqrt(own.size), np.linalg.norm(own)
        found.append(np.linalg.norm(slope + weight * own / length) if length else np.linalg.norm(slope) - weight)
    return max(found)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
@pytest.mark.parametrize(
    "shape",
    [(200, 30, 5), (3000, 40, 4), (3000, 40, 4, "raw"), (60, 200, 4), (50, 3000, 5), (1100, 1500, 300, "sparse")],
    ids=str,
)
def test_the_optimum_meets_its_conditions(rng, shape, loss, l1_ratio):
    X, groups, score = problem(rng, *shape)
    y = score + rng.normal(size=len(score))
    settings = {"alpha": 2e-4 if "sparse" in shape else 0.05, "l1_ratio": l1_ratio, "l1_groups": groups}
    if loss == "squared":
        model = GLMRegressor(**settings).fit(X, y)
        errors = model.predict(X) - y
    else:
        y = np.digitize(y, [0] if loss == "logistic" else [-1, 1])
        model = LogisticRegression(**settings).fit(X, y)
        errors = (model.predict_proba(X) - (y[:, None] == model.classes_))[:, int(loss == "logistic") :]
    assert model.report_.status == "converged" and model.coef_.any()
    assert violation(model, X, errors / len(y), groups) < 1e-8


def test_it_holds_for_survival_times(rng):
    X, groups, score = problem(rng, 80, 20, 4)
    days, died = np.ceil(9 * rng.exponential(np.exp(-score / 2))), rng.random(80) < 0.7
    model = GLMRegressor(loss="cox", alpha=0.05, l1_ratio=1, l1_groups=groups).fit(X, days, event=died)
    slopes = efron(days, died, np.ones(80), X @ model.coef_)[1].astype(float) / 80
    assert model.report_.certified and violation(model, X, slopes, groups) < 1e-8


def test_a_median_is_as_low_as_a_plain_search_finds(rng):
    X, groups, score = problem(rng, 100, 4, 2)
    model = GLMRegressor(loss="quantile", alpha=0.05, l1_ratio=1, l1_groups=groups).fit(X, score + X[:, 0] ** 3)

    def objective(at):
        lengths = sum(np.linalg.norm(at[:4][groups == each]) for each in range(2))
        return np.abs(score + X[:, 0] ** 3 - X @ at[:4] - at[4]).mean() / 2 + 0.05 * np.sqrt(2) * lengths

    found = np.append(model.coef_, model.intercept_)
    assert objective(found) == pytest.approx(model.report_.objective)
    assert minimize(objective, found, method="Nelder-Mead", tol=1e-12).fun >= objective(found) - model.report_.gap


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_the_duality_gap_is_never_below_the_truth(rng, l1_ratio):
    X, groups, score = problem(rng, 300, 24, 3, "raw")
    y = rng.random(300) < expit(score)
    model = LogisticRegression(alpha=0.01, l1_ratio=l1_ratio, l1_groups=groups)
    least = model.fit(X, y).report_.objective
    reports = [model.set_params(max_iter=steps).fit(X, y).report_ for steps in range(1, 6)]
    assert all(report.certified and report.gap >= report.objective - least - 1e-15 for report in reports)
    assert reports[0].objective > least + 1e-4 and reports[-1].gap < reports[0].gap / 100


@pytest.fixture
def frame(rng):
    rows = pd.DataFrame({name: rng.choice(list("abcde"), 600) for name in ("town", "idle")})
    rows = rows.assign(x=rng.uniform(0, 6, 600), z=rng.normal(size=600))
    return rows.assign(y=(rows.town == "a") + np.sin(rows.x) + rng.normal(size=600) / 3)


def test_a_category_or_a_spline_enters_whole_in_python_and_the_command_line(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    formula = "y ~ town + idle + ns(x, df=4) + ns(z, df=4)"
    model = GLMRegressor(formula=formula, alpha=0.015, l1_ratio=1, l1_groups="terms", standardize=True).fit(frame)
    found = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert all((value != 0) == name.startswith(("town", "ns(x")) for name, value in found.items())
    frame.to_csv("a.csv", index=False)
    fit("a.csv", "--formula", formula, "--alpha", 0.015, "--l1-ratio", 1, "--l1-groups", "terms", "--path", "p.csv")
    assert {name: estimates()[name] for name in found} == pytest.approx(found)
    assert osculate.load("m.osc").l1_groups == "terms"
    np.testing.assert_allclose(pd.read_csv("p.csv")[list(found)], model.path(frame).coefficients, atol=1e-4)


def test_labels_join_the_columns_of_a_frame_and_alpha_is_chosen(frame, tmp_path):
    y = frame.pop("y")
    model = GLMRegressor(alpha=0.1, l1_ratio=1, l1_groups=["t", "i", "both", "both"]).fit(frame, y)
    assert model.coef_[-2:].all() and not model.coef_[5:10].any()
    model.save(tmp_path / "m.osc")
    np.testing.assert_allclose(osculate.load(tmp_path / "m.osc").fit(frame, y).coef_, model.coef_)
    np.testing.assert_allclose(model.coef_, model.set_params(l1_groups={"x": 0, "z": 0}).fit(frame, y).coef_)
    assert model.set_params(alpha="auto").fit(frame, y).coef_[:5].all() and model.alpha_ < 0.1


@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize(
    "shape", [(4000, 30, 3), (4000, 30, 3, "raw"), (100, 1500, 5), (1100, 1500, 5, "sparse")], ids=str
)
def test_a_path_has_the_optimum_of_each_alpha(rng, shape, has_classes):
    X, groups, score = problem(rng, *shape)
    y = rng.random(len(score)) < expit(score) if has_classes else score + rng.normal(size=len(score))
    model = (LogisticRegression if has_classes else GLMRegressor)(l1_ratio=1, l1_groups=groups)
    first = np.sqrt(np.bincount(groups, (X.T @ (y - y.mean()) / len(y)) ** 2) / np.bincount(groups)).max()
    path = model.path(X, y, alphas=first * 0.9 ** np.arange(20))
    assert np.abs(path.coefficients[0]).max() < 1e-9 and path.coefficients[1].any()
    for at in (5, 12, 19):
        least = model.set_params(alpha=path.alphas[at]).fit(X, y).report_.objective
        coefficients = path.coefficients[at].ravel()
        scores = X @ coefficients + path.intercepts[at]
        losses = np.logaddexp(0, scores) - y * scores if has_classes else (y - scores) ** 2 / 2
        lengths = np.sqrt(np.bincount(groups, coefficients**2) * np.bincount(groups))
        assert losses.mean() + path.alphas[at] * lengths.sum() == pytest.approx(least, rel=5e-8)
        assert path.objectives[at] == pytest.approx(least, rel=1e-7)


def test_the_path_of_a_plain_lasso_is_that_of_scikit_learn(rng):
    X, _, score = problem(rng, 500, 20, 2)
    y = score + rng.normal(size=500)
    alphas, expected, _ = lasso_path(X, y, alphas=np.geomspace(1, 1e-3, 20), tol=1e-12)
    found = GLMRegressor(l1_ratio=1, fit_intercept=False).path(X, y, alphas=alphas[::-1])
    np.testing.assert_allclose(found.coefficients, expected.T, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [{"l1_groups": [1, 2]}, {"l1_groups": "all"}, {"l1_groups": {"w": 1}}, {"l1_ratio": 0}, {"solver": "saga"}],
    ids=str,
)
def test_bad_groups_are_named(frame, settings):
    with pytest.raises(ValueError, match="l1_groups"):
        GLMRegressor(**{"alpha": 0.1, "l1_ratio": 1, "l1_groups": "terms"} | settings).fit(frame.iloc[:, :4], frame.y)


def test_a_path_warns_and_holds_at_any_scale(rng):
    X, groups, score = problem(rng, 100, 1500, 5)
    model = GLMRegressor(l1_ratio=1, l1_groups=groups, standardize=True, alpha=[0.3, 0.1])
    np.testing.assert_allclose(model.path(X * 1e-50, score).objectives, model.path(X, score).objectives, rtol=1e-6)
    with pytest.warns(UserWarning, match="did not converge"):
        LogisticRegression(l1_ratio=1, max_iter=1).path(X, score > 0, alphas=[1e-3])
