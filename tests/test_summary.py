import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from osculate import GLMRegressor, LogisticRegression
from reference import plain

FAMILIES = {
    "logistic": sm.families.Binomial(),
    "squared": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


@pytest.mark.parametrize("loss", FAMILIES)
@pytest.mark.parametrize("robust", [False, True])
def test_matches_statsmodels(rng, loss, robust):
    case = plain(rng, loss, alpha=0.0)
    case.X = case.X * [1, 10, 100, 1, 1] + [0, 50, 1, 0.3, 0]
    case.weight = None if loss == "logistic" else rng.uniform(0.5, 3, 200)
    ours = case.fit().summary(case.X, case.y, case.weight, robust=robust or "classical")
    theirs = sm.GLM(case.y, sm.add_constant(case.X), FAMILIES[loss], var_weights=case.weight)
    theirs = theirs.fit(tol=1e-14, cov_type="HC0" if robust else "nonrobust", use_t=loss in ("squared", "gamma"))
    np.testing.assert_allclose(ours.estimate, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(ours.std_error, theirs.bse, rtol=1e-6)
    np.testing.assert_allclose(ours.p_value, theirs.pvalues, atol=1e-6)
    np.testing.assert_allclose(np.c_[ours.lower, ours.upper], theirs.conf_int(), atol=1e-6)
    assert (ours.deviance, ours.aic, ours.dispersion) == pytest.approx((theirs.deviance, theirs.aic, theirs.scale))


@pytest.mark.parametrize("robust", [False, True])
def test_softmax_is_shown_against_the_first_class(rng, robust):
    case = plain(rng, "softmax", alpha=0.0)
    ours = case.fit().summary(case.X, case.y, robust=robust)
    theirs = sm.MNLogit(case.y, sm.add_constant(case.X)).fit(disp=0, cov_type="HC0" if robust else "nonrobust")
    np.testing.assert_allclose(ours.estimate, theirs.params.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(ours.std_error, theirs.bse.T.ravel(), rtol=1e-6)
    assert ours.aic == pytest.approx(theirs.aic)


@pytest.mark.parametrize("robust", [False, True])
def test_poisson_with_exposure_and_categories(rng, robust):
    frame = pd.DataFrame({"area": rng.choice(list("cab"), 500), "age": rng.normal(size=500), "years": rng.random(500)})
    y = rng.poisson(3 * frame.years)
    ours = GLMRegressor(loss="poisson", exposure_column="years").fit(frame, y).summary(frame, y, robust=robust)
    X = np.column_stack([np.ones(500), frame.area == "b", frame.area == "c", frame.age])
    theirs = sm.GLM(y, X, FAMILIES["poisson"], exposure=frame.years).fit(cov_type="HC0" if robust else "nonrobust")
    assert list(ours.to_frame().index) == ["intercept", "area[b]", "area[c]", "age"]
    np.testing.assert_allclose(ours.std_error, theirs.bse, rtol=1e-6)
    assert ours.aic == pytest.approx(theirs.aic)


@pytest.mark.filterwarnings("ignore:the data is separable")
def test_says_what_it_cannot_identify(rng):
    case = plain(rng, "logistic")
    frame = pd.DataFrame({"a": case.X[:, 0], "b": case.X[:, 1], "twin": 2 * case.X[:, 0]})
    frame["<i>sure</i>"] = (case.y == 1) & (rng.random(200) < 0.2)
    summary = LogisticRegression(C=np.inf).fit(frame, case.y).summary(frame, case.y)
    assert list(np.isnan(summary.std_error)) == [False, True, False, True, True]
    assert "collinear" in str(summary) and "separate" in str(summary)
    assert "<i>" not in summary._repr_html_()
    shrunk = LogisticRegression().fit(frame, case.y).summary(frame, case.y)
    np.testing.assert_allclose(shrunk.std_error, summary.std_error, rtol=1e-4)
