"""Models of every loss and kind of term, on a table whose names and levels are awkward."""

import functools
import warnings

import numpy as np
import pandas as pd

import osculate

NUMBER, CATEGORY = 'x"; DROP TABLE data; --', "it's a \\ 100% <b>"
LEVELS = ["O'Brien", 'say "hi"', "back\\slash\\", "'); DROP TABLE data; --", "日本", "a\nb", "=1+1", "missing"]
LABELS = np.array(["it's", 'a "b"', "c\\"], dtype=object)


def rows(seed, count):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({NUMBER: rng.normal(size=count), CATEGORY: rng.choice(LEVELS, count).astype(object)})
    X["a"], X["v1"], X["hour"] = rng.uniform(0.5, 9, count), rng.normal(size=count), rng.integers(0, 24, count)
    X["g"], X["code"] = rng.choice(["u", "v", "w"], count).astype(object), rng.choice(["1", "7", "20"], count)
    X["flag"], X["years"] = rng.random(count) < 0.4, rng.uniform(0.1, 2, count)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9000, count), "h")
    score = np.sin(X.a) + X[NUMBER] / 2 + (X.g == "u") * X.v1 + (X[CATEGORY] == LEVELS[0]) + np.cos(X.hour / 4) / 2
    for name in (NUMBER, CATEGORY, "a"):
        X[name] = X[name].mask(rng.random(count) < 0.1)
    return X, score.to_numpy() + rng.normal(size=count) / 3


def new_rows():
    """With unseen levels, values beyond those of training, and gaps where it had none."""
    X = rows(1, 60)[0]
    X.loc[:2, [CATEGORY, "g", "code"]] = [["new", "u", "3"], [LEVELS[1], "new", "7.0"], [None, None, None]]
    X.loc[3:6, ["a", "v1", "hour"]] = [[0.01, -7, -3], [12, 7, 50], [3, np.nan, 24], [6, 0, 0]]
    X.loc[7, "years"], X.loc[8, "day"], X.loc[9, "a"] = 0, pd.NaT, 1
    return X


def targets(name, score):
    return {
        "numbers": score,
        "amounts": np.exp(score / 2),
        "counts": np.floor(np.exp(score / 2)),
        "shares": 1 / (1 + np.exp(-score)),
        "several": pd.DataFrame({NUMBER: np.exp(score / 2), "other": score**2}),
        "truths": score > 0,
        "integers": np.digitize(score, [-0.5, 0.3, 1]) * 10,
        "labels": LABELS[np.digitize(score, [-0.3, 0.7])],
    }[name]


X_ = f"`{NUMBER}`"
FORMULAS = {
    "functions": "log(a) + log1p(hour^2) + sqrt(a) + clip(v1, -1, 1) + I(abs(v1)^1.5 / a) + I(exp(-a)) + I(a^v1)",
    "tests": 'I(a > 3) + I(v1 <= 0) + I(hour != 3) + I(g == "u") + I(code == "7") + offset(log(years + 1))',
    "polynomials": f"poly(a, 5) + poly(v1, 2, raw=TRUE) + poly({X_}, 2):g",
    "bands": "cut(a, c(1, 3, 6, 8)) + cut(v1, c(-Inf, 0, 1, Inf), right=FALSE) + cut(hour, 3)",
    "closed bands": "cut(a, c(1, 3, 6), include.lowest=TRUE) + factor(hour) + factor(flag) + factor(I(v1 > 0))",
    "calendar": "hour(day) + factor(weekday(day)) + cut(day_of_month(day), 3) + floor(a)",
    "splines": "ns(a, df=4) + bs(v1, df=5) + ns(hour, knots=c(6, 12)):flag",
    "scaled": "scale(years) + v1 + I(scale(v1)^2):g + poly(scale(hour), 2)",
    "choices": 'ifelse(v1 > 0, v1, 0) + I(g %in% c("u", "v")) + I(!is.na(a)) + sin(2 * pi * hour / 24) + cos(v1)',
    "labels": 'cut(hour, seq(-6, 60, 22), labels=c("early", "late", "never")) + relevel(g, ref="v")',
    "products": f"g * code + a * v1 + g:{X_} + g:code:v1 + flag:g",
}
SMOOTHS = {
    "smooths": f's(a) + s(hour, bs="cc", period=24) + s(g, bs="re") + s(day) + code + {X_} + sqrt(years)',
    "levels": 's(v1, g, bs="fs", k=4) + (1 | code) + te(a, hour, k=3, by=flag) + s(scale(years), k=4, fx=TRUE)',
    "surfaces": f"te(a, v1) + ti({X_}, hour, k=4) + s(v1, by=g) + s(log1p(years), by={X_}) + g:code",
}
GLM, Logistic, Additive = osculate.GLMRegressor, osculate.LogisticRegression, osculate.AdditiveRegressor
CODES, FALLING = {"special": {"hour": [0, 23]}}, {"a": "decreasing", "g": "decreasing"}
# The estimator, its settings and the kind of its target.
TABULAR = {
    "squared": (GLM, {"alpha": 1e-3, "offset_column": "years"}, "numbers"),
    "lasso": (GLM, {"alpha": 0.05, "l1_ratio": 1}, "numbers"),
    "logcosh": (GLM, {"loss": "logcosh"}, "numbers"),
    "poisson": (GLM, {"loss": "poisson", "exposure_column": "years"}, "counts"),
    "gamma": (GLM, {"loss": "gamma"}, "amounts"),
    "tweedie": (GLM, {"loss": "tweedie"}, "counts"),
    "negative binomial": (GLM, {"loss": "negative_binomial", "theta": 2.0, "exposure_column": "years"}, "counts"),
    "binomial": (GLM, {"loss": "binomial"}, "shares"),
    "quantile": (GLM, {"loss": "quantile", "quantile": 0.8}, "numbers"),
    "ordinal": (Logistic, {"ordinal": [30, 20, 10, 0]}, "integers"),
    "additive ordinal": (osculate.AdditiveClassifier, {"ordinal": True, "formula": "s(a) + g"}, "integers"),
    "several targets": (GLM, {"loss": "poisson", "exposure_column": "years"}, "several"),
    "probit": (Logistic, {"link": "probit"}, "truths"),
    "cloglog": (Logistic, {"link": "cloglog"}, "truths"),
    "ordered probit": (Logistic, {"link": "probit", "ordinal": True}, "integers"),
    "ordered cloglog": (Logistic, {"link": "cloglog", "ordinal": True}, "integers"),
    "log link": (GLM, {"link": "log", "alpha": 1e-3}, "amounts"),
    "cox": (GLM, {"loss": "cox", "alpha": 1e-3}, "amounts"),
    "additive cox": (Additive, {"loss": "cox", "formula": "s(a) + g"}, "amounts"),
    "group lasso": (GLM, {"alpha": 0.03, "l1_ratio": 1, "l1_groups": "terms"}, "numbers"),
    "probit shares": (GLM, {"loss": "binomial", "link": "probit"}, "shares"),
    "additive of several targets": (Additive, {"formula": "s(a) + g"}, "several"),
    "logistic": (Logistic, {}, "truths"),
    "softmax": (Logistic, {}, "labels"),
    "softmax of integers": (Logistic, {"formula": FORMULAS["products"]}, "integers"),
    **{name: (GLM, {"formula": formula, "alpha": 1e-4}, "numbers") for name, formula in FORMULAS.items()},
    "references": (GLM, {"formula": "g * code + g:v1 + cut(a, 4)"}, "numbers"),
    **{name: (Additive, {"formula": formula}, "numbers") for name, formula in SMOOTHS.items()},
    "additive": (Additive, {}, "numbers"),
    "additive counts": (
        Additive,
        {"loss": "poisson", "exposure_column": "years", "formula": "s(a) + s(v1, k=3) + poly(hour, 2):g"},
        "counts",
    ),
    "special codes": (GLM, {"formula": "log1p(hour^2) + cut(hour, 3) + hour:g", **CODES, "alpha": 1e-4}, "numbers"),
    "smooth special codes": (Additive, {"formula": "s(hour) + ti(hour, v1, k=3)", **CODES}, "numbers"),
    "monotone": (GLM, {"formula": 'a + ordered(g, c("v", "w", "u"))', "monotone": FALLING}, "numbers"),
    "banded": (Additive, {"bands": 5, **CODES}, "numbers"),
    "banded truths": (osculate.AdditiveClassifier, {"formula": SMOOTHS["smooths"], "bands": {"a": [2, 5]}}, "truths"),
    "banded pairs": (Additive, {"formula": "s(a) + s(v1, by=g) + g", "bands": "auto"}, "numbers"),
    "additive truths": (osculate.AdditiveClassifier, {"formula": SMOOTHS["smooths"]}, "truths"),
    "additive softmax": (osculate.AdditiveClassifier, {"formula": "s(a, k=5) + ti(v1, hour, k=3) + v1 + g"}, "labels"),
    **{
        name: (osculate.NeuronRegressor, {"activation": name, "alpha": 1e-3, "standardize": True}, "numbers")
        for name in ("relu", "leaky_relu", "elu", "softplus", "gelu", "swish", "learned")
    },
}
KERNELS = {
    **{
        name: (osculate.KernelRegressor, {"kernel": name, "alpha": 1e-3, "n_centers": 50}, "numbers")
        for name in ("rbf", "laplacian", "polynomial", "linear", "matern12", "matern32", "matern52")
    },
    "kernel of special codes": (osculate.KernelRegressor, {"alpha": 1e-3, "n_centers": 50, **CODES}, "numbers"),
    "kernel of targets": (osculate.KernelRegressor, {"alpha": 1e-3, "n_centers": 50}, "several"),
    "cox kernel": (osculate.KernelRegressor, {"loss": "cox", "alpha": 1e-3, "n_centers": 50}, "amounts"),
    "ordinal kernel": (osculate.KernelClassifier, {"alpha": 1e-3, "n_centers": 50, "ordinal": True}, "integers"),
    "learned kernel": (osculate.KernelRegressor, {"kernel": "auto", "n_centers": 50}, "numbers"),
    "learned kernel of classes": (osculate.KernelClassifier, {"kernel": "auto", "n_centers": 50}, "labels"),
    "kernel of classes": (osculate.KernelClassifier, {"alpha": 1e-3, "n_centers": 50}, "labels"),
}


@functools.cache
def fitted(name):
    (estimator, settings, target), (X, score) = (TABULAR | KERNELS)[name], rows(0, 400)
    with warnings.catch_warnings(action="ignore"):
        codes = None if "formula" in settings else ["code"]
        return estimator(missing="fill", categorical_features=codes, **settings).fit(X, targets(target, score))
