"""Data whose truth is known, for every loss that has intervals, and how often a model's default intervals cover it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import osculate


def counts(rng, mean, theta):
    return rng.poisson(mean * rng.gamma(theta, 1 / theta, len(mean)))


def amounts(rng, mean):
    """Tweedie's of power 1.5, as a Poisson sum of exponentials."""
    return rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2)


def shares(rng, chance, spread):
    return rng.binomial(12, rng.beta(chance / spread, (1 - chance) / spread) if spread else chance) / 12


# For each: the settings, the mean at a score, and targets drawn at some scores.
LOSSES = {
    "squared": ({}, lambda s: s, lambda rng, s: rng.normal(s)),
    "logcosh": ({"loss": "logcosh"}, lambda s: s, lambda rng, s: s + rng.standard_t(3, len(s))),
    "median": ({"loss": "quantile"}, lambda s: s, lambda rng, s: rng.normal(s)),
    "quantile": ({"loss": "quantile", "quantile": 0.8}, lambda s: s + 0.8416, lambda rng, s: rng.normal(s)),
    "poisson": ({"loss": "poisson"}, lambda s: np.exp(s + 1), lambda rng, s: rng.poisson(np.exp(s + 1))),
    "overdispersed": ({"loss": "poisson"}, lambda s: np.exp(s + 1), lambda rng, s: counts(rng, np.exp(s + 1), 2)),
    "theta": ({"loss": "negative_binomial"}, lambda s: np.exp(s + 1), lambda rng, s: counts(rng, np.exp(s + 1), 2)),
    "gamma": ({"loss": "gamma"}, np.exp, lambda rng, s: rng.gamma(3, np.exp(s) / 3)),
    "tweedie": ({"loss": "tweedie"}, np.exp, lambda rng, s: amounts(rng, np.exp(s))),
    "binomial": ({"loss": "binomial"}, expit, lambda rng, s: shares(rng, expit(s), 0)),
    "beta-binomial": ({"loss": "binomial"}, expit, lambda rng, s: shares(rng, expit(s), 0.2)),
    "logistic": ({}, expit, lambda rng, s: s + rng.logistic(size=len(s)) > 0),
    "probit": ({"link": "probit"}, stats.norm.cdf, lambda rng, s: rng.normal(s) > 0),
    "cloglog": ({"link": "cloglog"}, stats.gumbel_l.cdf, lambda rng, s: s + rng.gumbel(size=len(s)) > 0),
    "log link": ({"link": "log"}, lambda s: np.exp(s + 1), lambda rng, s: rng.normal(np.exp(s + 1))),
    "cox": ({"loss": "cox"}, np.exp, lambda rng, s: np.ceil(50 * rng.exponential(np.exp(-s)))),
    "ordered probit": (
        {"ordinal": True, "link": "probit"},
        lambda s: stats.norm.cdf(s - 1),
        lambda rng, s: np.digitize(rng.normal(s), [-1, 0, 1]),
    ),
    "ordinal": ({"ordinal": True}, lambda s: expit(s - 1), lambda rng, s: np.digitize(rng.logistic(s), [-1, 0, 1])),
}
CLASSES = ("logistic", "probit", "cloglog", "ordinal", "ordered probit")
SHARES = ("binomial", "beta-binomial")
# These have no interval for a new observation.
UNOBSERVED = (*CLASSES, *SHARES, "cox")
KINDS = ("plain", "ridge", "lasso", "smooth", "automatic", "kernel")
TIES = ("none", "weights", "groups")
FRESH_ROWS = 200
GROUPS = 50


@dataclass(frozen=True)
class Setting:
    kind: str
    loss: str
    rows: int
    ties: str = "none"

    def __str__(self):
        return f"{self.kind}-{self.loss}-{self.rows}-{self.ties}"

    def is_possible(self):
        return self.kind != "kernel" or self.loss not in UNOBSERVED

    def model(self):
        settings = LOSSES[self.loss][0] | {"n_jobs": 1}
        classifies = self.loss in CLASSES
        if self.kind == "kernel":
            return osculate.KernelRegressor(n_centers=40, intervals=True, **settings)
        if self.kind in ("smooth", "automatic"):
            formula = "s(x) + s(idle) + z + treated + g" if self.kind == "smooth" else None
            return (osculate.AdditiveClassifier if classifies else osculate.AdditiveRegressor)(
                formula=formula, **settings
            )
        penalty = {"plain": {"alpha": 0}, "ridge": {"alpha": 0.1}, "lasso": {"alpha": 0.02, "l1_ratio": 1}}[self.kind]
        linear = osculate.LogisticRegression if classifies else osculate.GLMRegressor
        return linear(intervals=True, **penalty, **settings)

    def table(self, rng, rows, group):
        X = pd.DataFrame({"x": rng.uniform(-1, 1, rows), "idle": rng.random(rows), "z": rng.normal(size=rows)})
        X = X.assign(treated=group % 2 * 1.0, g=rng.choice(list("abc"), rows))
        curve = 0.6 * X.x if self.kind in ("plain", "ridge", "lasso") else 0.6 * np.sin(3 * X.x)
        return X, (curve + 0.3 * X.z).to_numpy()

    def covered(self, seed):
        """For each thing that the model gives, the share of its 95% intervals that cover, or 5% tests that pass."""
        rng = np.random.default_rng(seed)
        _, mean, draw = LOSSES[self.loss]
        group = np.arange(self.rows) * GROUPS // self.rows
        X, score = self.table(rng, self.rows, group)
        fresh, fresh_score = self.table(rng, FRESH_ROWS, np.arange(FRESH_ROWS))
        shared = 0.4 * (self.ties == "groups")
        y = draw(rng, score + shared * rng.normal(size=GROUPS)[group])
        given = {"groups": group} if shared else {}
        if self.loss in SHARES:
            given["sample_weight"] = np.full(self.rows, 12)
        elif self.ties == "weights":
            given["sample_weight"] = rng.exponential(size=self.rows) / self.rows + 0.1 / self.rows
        if self.loss == "cox":
            lost = rng.integers(1, 150, self.rows)
            y, given["event"] = np.minimum(y, lost), y <= lost
            # A hazard is relative to that of the mean score.
            fresh_score = fresh_score - np.average(score, weights=given.get("sample_weight"))
        model = self.model().fit(X, y, **given)

        def share(ends, truth):
            return np.mean((ends[..., 0] <= truth) & (truth <= ends[..., 1]))

        found = {}
        # What groups share changes the mean under any other link.
        is_exact = not shared or self.loss in ("squared", "logcosh", "median")
        if self.kind != "kernel" and is_exact:
            found["mean"] = share(model.predict_interval(fresh), mean(fresh_score))
        if self.loss not in UNOBSERVED:
            new = draw(rng, fresh_score + shared * rng.normal(size=FRESH_ROWS))
            found["prediction"] = share(model.predict_interval(fresh, kind="prediction"), new)
        if self.kind not in ("kernel", "automatic"):
            summary = model.summary(X, y)
            ends = summary.to_frame()[["lower", "upper"]]
            truths = {"treated": 0, "g[b]": 0} | ({"z": 0.3} if is_exact else {})
            found["coefficients"] = share(ends.loc[list(truths)].to_numpy(), list(truths.values()))
            idle = summary.tests[np.isin(summary.tests.name, ["g", "idle", "s(idle)", "treated"])]
            found["tests"] = np.mean(idle.p_value > 0.05)
        return found
