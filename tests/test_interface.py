"""What the arguments and attributes of the estimators promise, beyond reaching the optimum."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import GridSearchCV

import osculate
from osculate import ChainCRF, GLMRegressor, KernelClassifier, KernelRegressor, LogisticRegression, NeuronRegressor
from reference import plain

Random = np.random.Generator
TABLE_ESTIMATORS = [LogisticRegression, GLMRegressor, KernelClassifier, KernelRegressor, NeuronRegressor]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def python(*arguments: Any) -> str:
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.check_output([sys.executable, *arguments], env=os.environ | path, text=True)


@pytest.mark.parametrize("kind", [*TABLE_ESTIMATORS, ChainCRF])
def test_arguments_are_keyword_only(kind: type) -> None:
    with pytest.raises(TypeError):
        kind(1.0)


def test_the_tolerance_of_linear_models() -> None:
    assert LogisticRegression().tol == GLMRegressor().tol == 1e-8


def test_c_is_one_over_alpha_times_the_weight_of_rows_and_classes(rng: Random) -> None:
    case, weight = plain(rng, "logistic"), rng.exponential(size=200)
    model = LogisticRegression(C=0.5, class_weight={1: 3}).fit(case.X, case.y, weight)
    assert model.alpha_ == pytest.approx(1 / (0.5 * weight @ (1 + 2 * case.y)))
    assert LogisticRegression(C=np.inf).fit(case.X, case.y).alpha_ == 0


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        *[({"solver": name}, {}) for name in ("lbfgs", "liblinear", "newton-cg", "newton-cholesky")],
        ({"dual": True, "intercept_scaling": 10}, {}),
        ({"penalty": "l2"}, {}),
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.5}, {"l1_ratio": 0.5}),
        ({"penalty": None}, {"alpha": 0}),
    ],
)
def test_scikit_learns_spellings(rng: Random, theirs: dict[str, Any], ours: dict[str, Any]) -> None:
    case = plain(rng, "logistic")
    fits = [LogisticRegression(**settings).fit(case.X, case.y) for settings in (theirs, ours)]
    np.testing.assert_array_equal(fits[0].coef_, fits[1].coef_)


def test_penalty_wins_over_l1_ratio(rng: Random) -> None:
    case = plain(rng, "logistic")
    with pytest.warns(UserWarning, match="l1_ratio has no effect"):
        model = LogisticRegression(penalty="l2", l1_ratio=1).fit(case.X, case.y)
    np.testing.assert_array_equal(model.coef_, LogisticRegression().fit(case.X, case.y).coef_)


def test_other_names_for_a_loss_and_a_kernel(rng: Random) -> None:
    case = plain(rng, "squared")
    for alias, name in [
        (GLMRegressor(loss="squared_error"), GLMRegressor(loss="squared")),
        (KernelRegressor(kernel="gaussian", alpha=0.01), KernelRegressor(kernel="rbf", alpha=0.01)),
    ]:
        np.testing.assert_array_equal(*(model.fit(case.X, case.y).predict(case.X) for model in (alias, name)))


@pytest.mark.parametrize("solver", ["sag", "saga"])
def test_sag_and_saga_are_real_and_warn_once(rng: Random, solver: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("osculate._linear._advised", set())
    case = plain(rng, "logistic", alpha=0.01)
    with pytest.warns(UserWarning, match="'newton' is usually faster"):
        case.fit(solver=solver)
    model = case.fit(solver=solver)
    assert case.excess(model) < 1e-7
    assert model.report_.newton_steps == 0 and model.n_iter_ > 1


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (GLMRegressor(scale=2), "scale"),
        (GLMRegressor(l1_ratio=0.5), "l1_ratio"),
        (GLMRegressor(solver="saga", preconditioner="exact", alpha=0.1), "preconditioner"),
        (LogisticRegression(penalty=None, C=2), "C"),
        (KernelRegressor(degree=2, alpha=0.1), "degree"),
        (KernelRegressor(coef0=2, alpha=0.1), "coef0"),
        (KernelRegressor(power=1.2, alpha=0.1), "power"),
        (KernelClassifier(kernel="linear", gamma=2, alpha=0.1), "gamma"),
        (NeuronRegressor(learning_rate=0.1), "learning_rate"),
        (NeuronRegressor(batch_size=10), "batch_size"),
        (NeuronRegressor(l1_ratio=0.5), "l1_ratio"),
    ],
)
def test_a_setting_with_no_effect_warns(rng: Random, model: Any, name: str) -> None:
    case = plain(rng, "logistic")
    with pytest.warns(UserWarning, match=f"{name}.* has no effect"):
        model.fit(case.X, case.y)


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
def test_a_softmax_sums_to_zero_over_classes(rng: Random, l1_ratio: float) -> None:
    model = plain(rng, "softmax").fit(l1_ratio=l1_ratio)
    assert abs(model.intercept_.sum()) < 1e-12 and np.abs(model.intercept_).max() > 1e-3
    assert l1_ratio > 0 or np.abs(model.coef_.sum(axis=0)).max() < 1e-12


def test_levels_are_matched_by_value_and_need_weight() -> None:
    frame = pd.DataFrame({"code": ["10", "7", "7.0", "007", "2", "idle"]})
    model = GLMRegressor().fit(frame, [5, 1, 3, 9, 4, 0], sample_weight=[1, 1, 1, 1, 1, 0])
    assert list(model.coef_names_) == ["code[007]", "code[7]", "code[10]"]
    np.testing.assert_allclose(model.predict(pd.DataFrame({"code": [7.0, 2.0]})), [2, 4])


def test_a_saved_model_still_fills_missing_cells(tmp_path: Path) -> None:
    # Training had none, so there is no indicator, and the mean of x predicts the mean of y.
    GLMRegressor(missing="fill").fit(pd.DataFrame({"x": [1.0, 2.0, 6.0]}), [2, 4, 12]).save(tmp_path / "m.osc")
    model = osculate.load(tmp_path / "m.osc")
    assert list(model.coef_names_) == ["x"]
    assert model.predict(pd.DataFrame({"x": [np.nan]})) == pytest.approx([6])


@pytest.mark.parametrize("kind", TABLE_ESTIMATORS)
def test_an_offset_column_is_an_offset_that_a_search_can_split(rng: Random, kind: type) -> None:
    case, offset = plain(rng, "logistic"), rng.normal(size=200) / 4
    bare = pd.DataFrame(case.X, columns=list("abcde"))
    frame = bare.assign(base=offset)
    by_name, by_value = kind(alpha=0.01, offset_column="base"), kind(alpha=0.01).fit(bare, case.y, offset=offset)
    method = "decision_function" if hasattr(by_name, "decision_function") else "predict"
    found = getattr(clone(by_name).fit(frame, case.y), method)(frame)
    np.testing.assert_allclose(found, getattr(by_value, method)(bare, offset=offset), atol=1e-9)
    assert np.isfinite(GridSearchCV(by_name, {"alpha": [0.01]}, cv=2).fit(frame, case.y).best_score_)
    with pytest.raises(ValueError, match="offset"):
        by_value.score(bare, case.y)


@pytest.mark.parametrize(("loss", "power"), [("squared", 0), ("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_score_is_the_explained_deviance(rng: Random, loss: str, power: float) -> None:
    case, weight = plain(rng, loss), rng.exponential(size=200)
    model = case.fit()
    expected = d2_tweedie_score(case.y, model.predict(case.X), sample_weight=weight, power=power)
    assert model.score(case.X, case.y, weight) == pytest.approx(expected)


def test_a_kernel_model_takes_an_exposure(rng: Random) -> None:
    frame = pd.DataFrame({"age": rng.normal(size=200), "years": rng.uniform(0.1, 2, 200)})
    y, model = rng.poisson(frame.years * np.exp(np.sin(frame.age))), KernelRegressor(loss="poisson", alpha=0.01)
    rates = clone(model).fit(frame[["age"]], y / frame.years, frame.years).predict(frame[["age"]])
    found = model.set_params(exposure_column="years").fit(frame, y).predict(frame)
    np.testing.assert_allclose(found, rates * frame.years, rtol=1e-7)


def test_converged_means_that_the_gap_is_within_tol(rng: Random) -> None:
    case = plain(rng, "logistic", n=5000)
    model = case.fit(tol=1e-3)
    report, value = model.report_, float(case.value(model))
    # The logistic loss of a saturated model is 0.
    assert report.status == "converged" and report.gap <= 1e-3 * min(float(case.null()) - value, value)
    assert model.n_iter_ == report.newton_steps == len(report.history)
    assert 1 <= report.history[-1].passes <= report.passes and report.history[-1].seconds <= report.seconds


def test_warnings_point_at_the_callers_line(rng: Random) -> None:
    case = plain(rng, "logistic")
    with pytest.warns(ConvergenceWarning) as caught:
        LogisticRegression(max_iter=1).fit(case.X, case.y)
    assert caught[0].filename == __file__


def test_verbose_prints_each_step(rng: Random, capsys: pytest.CaptureFixture[str]) -> None:
    case = plain(rng, "logistic")
    case.fit()
    assert capsys.readouterr() == ("", "")
    model = case.fit(verbose=1)
    assert capsys.readouterr().err.count("objective") == model.n_iter_


def test_random_state_draws_the_centres(rng: Random) -> None:
    case = plain(rng, "squared", n=2000)
    first, again, other = (
        KernelRegressor(n_centers=10, alpha=0.1, random_state=seed).fit(case.X, case.y).centers_ for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("resources", [{"n_jobs": -1}, {"memory_limit": 2 * 10**9}, {"memory_limit": "2GB"}])
def test_resources_do_not_change_the_answer(rng: Random, resources: dict[str, Any]) -> None:
    case = plain(rng, "squared")
    expected = linear_model.LinearRegression().fit(case.X, case.y)
    np.testing.assert_allclose(GLMRegressor(**resources).fit(case.X, case.y).coef_, expected.coef_, atol=1e-10)


def test_a_pickle_keeps_the_report(rng: Random) -> None:
    model = plain(rng, "logistic").fit()
    assert pickle.loads(pickle.dumps(model)).report_ == model.report_


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_line_and_python_fit_one_model(rng: Random, tmp_path: Path, suffix: str) -> None:
    frame = pd.DataFrame({"age": rng.uniform(20, 70, 200), "plan": rng.choice(["basic", "plus"], 200)})
    y, data, path = frame.age / 10 + rng.logistic(size=200) > 4.5, tmp_path / f"d.{suffix}", tmp_path / "m.osc"
    getattr(frame.assign(left=y), f"to_{suffix}")(data, index=False)
    python("-m", "osculate", "fit", data, "--target", "left", "--alpha", "0.01", "-o", path)
    model, expected = osculate.load(path), LogisticRegression(alpha=0.01, standardize=True).fit(frame, y)
    assert model.classes_.dtype == bool and (model.predict(frame) == expected.predict(frame)).all()
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-9)

    expected.save(path)
    assert python("-m", "osculate", "predict", path, data).startswith("prediction,probability_false,probability_true")
