"""However the same data is held, the answer is the same."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import osculate
from osculate import GLMRegressor, KernelClassifier, KernelRegressor, LogisticRegression, NeuronRegressor
from reference import plain

ESTIMATORS = [LogisticRegression(), GLMRegressor(), KernelClassifier(), KernelRegressor(), NeuronRegressor()]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([*ESTIMATORS, GLMRegressor(loss="poisson", alpha=0.01)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def weights_are_precisions(estimator):
    reason = "an additive model reads weights as precisions when it chooses its strengths, as mgcv does"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [osculate.AdditiveClassifier(), osculate.AdditiveRegressor()], expected_failed_checks=weights_are_precisions
)
def test_scikit_learn_checks_of_additive_models(estimator, check):
    check(estimator)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def untidy_csr(X):
    """Each entry split in two, in descending order, with 64-bit indices."""
    n, d = X.shape
    matrix = sp.csr_matrix(
        (np.hstack([X, X])[:, ::-1].ravel() / 2, np.tile(np.arange(d)[::-1], 2 * n), np.arange(n + 1) * 2 * d)
    )
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


LAYOUTS = [
    np.asfortranarray,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    read_only,
    lambda X: X.astype(np.int8),
    lambda X: X.astype(bool),
    lambda X: X.astype(np.float32),
    lambda X: X.astype(">f8"),
    lambda X: X.tolist(),
    sp.csr_array,
    sp.csc_matrix,
    sp.coo_matrix,
    untidy_csr,
    pd.DataFrame,
    pl.DataFrame,
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(rng, layout):
    case = plain(rng, "softmax", d=11)
    X = (case.X > 0).astype(float)
    given = layout(X)
    before = pickle.dumps(given)
    model, expected = LogisticRegression().fit(given, case.y), LogisticRegression().fit(X, case.y)
    np.testing.assert_allclose(model.predict_proba(given), expected.predict_proba(X), atol=1e-12)
    assert pickle.dumps(given) == before


def test_a_c_ordered_array_is_not_copied(rng):
    case = plain(rng, "logistic", n=20_000, d=50)
    case.fit()
    tracemalloc.start()
    case.fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < case.X.nbytes / 10


@pytest.fixture
def people(rng):
    frame = pd.DataFrame(
        {
            "region": rng.choice(["north", "east", "west"], 300),
            "age": rng.uniform(20, 70, 300),
            "grade": pd.Categorical(rng.choice([10, 2, 7], 300), categories=[10, 7, 2, 99]),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=300), "D"),
        }
    )
    return frame, (frame.region == "east") + frame.age / 30 + rng.normal(size=300)


def test_categories_equal_indicators(people):
    frame, y = people
    model = GLMRegressor(alpha=0.01).fit(frame, y)
    names = ["region[east]", "region[north]", "region[west]", "age", "grade[10]", "grade[7]", "grade[2]", "joined"]
    columns = [frame.region == level for level in ("east", "north", "west")] + [frame.age]
    columns += [frame.grade == level for level in (10, 7, 2)] + [(frame.joined - pd.Timestamp(0)).dt.days]
    assert list(model.coef_names_) == names and list(model.feature_names_in_) == list(frame)
    np.testing.assert_allclose(model.coef_, GLMRegressor(alpha=0.01).fit(np.column_stack(columns), y).coef_, atol=1e-10)
    assert list(GLMRegressor().fit(frame, y).coef_names_) == names[1:4] + names[5:]
    assert list(GLMRegressor(fit_intercept=False).fit(frame, y).coef_names_) == names[:4] + names[5:]


def test_columns_match_by_name_and_levels_by_value(people):
    frame, y = people
    model = GLMRegressor(alpha=0.01).fit(frame, y)
    other = frame.iloc[:, ::-1].assign(grade=frame.grade.astype(float), joined=frame.joined.astype(str), extra=1j)
    np.testing.assert_array_equal(model.predict(other), model.predict(frame))
    polars = pl.from_pandas(frame.assign(grade=frame.grade.astype(str)))
    np.testing.assert_allclose(model.predict(polars), model.predict(frame))
    np.testing.assert_allclose(
        clone(model).set_params(categorical_features=["grade"]).fit(polars, y).predict(frame), model.predict(frame)
    )
    with pytest.raises(ValueError, match="no column 'age'; did you mean 'agee'"):
        model.predict(frame.rename(columns={"age": "agee"}))
    with pytest.warns(UserWarning, match="unseen.*'south'") as caught:
        unseen = model.predict(frame.assign(region="south"))
    np.testing.assert_allclose(
        unseen,
        sum(
            share * model.predict(frame.assign(region=level))
            for level, share in frame.region.value_counts(normalize=True).items()
        ),
    )
    assert len(caught) == 1


def test_missing_cells(people):
    frame, y = people
    frame = frame[["region", "age"]].copy()
    frame.loc[:9, "age"], frame.loc[5:20, "region"] = np.nan, None
    with pytest.raises(ValueError, match=r"row 5, column 'region'.*missing"):
        GLMRegressor().fit(frame, y)
    model = GLMRegressor(alpha=0.01, missing="fill").fit(frame, y)
    by_hand = frame.fillna({"age": frame.age.mean(), "region": "zz"}).assign(flag=frame.age.isna())
    np.testing.assert_allclose(model.coef_, GLMRegressor(alpha=0.01).fit(by_hand, y).coef_, atol=1e-12)
    ages = frame[["age"]].to_numpy()
    np.testing.assert_allclose(
        clone(model).fit(ages, y).predict(ages), clone(model).fit(frame[["age"]], y).predict(frame)
    )


@pytest.mark.parametrize(
    "labels", [[10, 2], [True, False], ["b", "a"], [1.0, -1.0], np.array(["2020", "2019"], "M8[Y]")]
)
def test_labels_keep_their_type_through_a_save(rng, labels, tmp_path):
    case, labels = plain(rng, "logistic"), np.asarray(labels)
    LogisticRegression().fit(case.X, labels[case.y]).save(tmp_path / "m.osc")
    model = osculate.load(tmp_path / "m.osc")
    assert model.classes_.dtype == labels.dtype and (model.classes_ == np.sort(labels)).all()
    assert (model.predict(case.X) == labels[LogisticRegression().fit(case.X, case.y).predict(case.X)]).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_edited_coefficients_are_predicted_saved_and_pickled(people, estimator, tmp_path):
    frame, y = people
    model = clone(estimator).set_params(alpha=1e-3).fit(frame, y > 2)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    before = getattr(model, method)(frame)
    getattr(model, "dual_coef_" if hasattr(model, "centers_") else "coef_")[..., 0] += 1
    model.intercept_ += 0.5
    model.save(tmp_path / "m.osc")
    after = getattr(model, method)(frame)
    assert not np.allclose(before, after)
    for copy in (osculate.load(tmp_path / "m.osc"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(getattr(copy, method)(frame), after)
        assert copy.get_params() == model.get_params()


def test_damaged_and_foreign_files_are_refused(rng, tmp_path):
    path = tmp_path / "m.osc"
    plain(rng, "logistic").fit().save(path)
    whole = path.read_bytes()
    newer = whole.replace(b'{\\"format\\":3', b'{\\"format\\":9')
    for data, message in [(whole[:-5], "truncated"), (b"a,b\n1,2\n", "not an Osculate"), (newer, "format version 9")]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            osculate.load(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": 1, "C": 2}, "alpha or C"),
        ({"C": 0}, "C must be"),
        ({"tol": float("nan")}, "tol must be"),
        ({"solver": "nweton"}, "solver must be one of newton"),
        ({"l1_ratio": 2}, "l1_ratio must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"memory_limit": "lots"}, "memory_limit must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**settings).fit([[0], [1]], [0, 1])


def test_an_idle_setting_warns():
    with pytest.warns(UserWarning, match="power has no effect"):
        GLMRegressor(power=1.2).fit([[0], [1], [2]], [0, 1, 3])


def coefficients(seed):
    return plain(np.random.default_rng(seed), "logistic", n=60_000, d=20).fit(n_jobs=2).coef_


def test_threads_and_forked_children_get_the_same_bits():
    serial = [coefficients(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(coefficients, range(4))), serial)
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(coefficients, (0,)).get(timeout=120), serial[0])


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_fit(rng):
    # A shell starts its background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    case = plain(rng, "logistic", n=100_000, d=20)
    endless = KernelClassifier(alpha=1e-12, tol=0, n_centers=3000, max_iter=10**6)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(case.X, case.y)
    assert not hasattr(endless, "report_")


def test_the_command_line_imports_no_scientific_library():
    code = "import sys, osculate.__main__; print({'numpy', 'sklearn'} & set(sys.modules))"
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ | path, text=True).strip() == "set()"
