"""A plain, slow solver in extended precision, which shares nothing with the engine, and problems to give it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import erfcx, log_ndtr

import osculate

LOSSES = ["logistic", "softmax", "squared", "logcosh", "poisson", "gamma", "tweedie"]
# With a theta, a quantile and three ordered classes.
NEWER_LOSSES = ["binomial", "negative_binomial", "quantile", "ordinal"]
# Two classes through other links, and survival times.
TEXTBOOK_LOSSES = ["probit", "cloglog", "cox"]
THETA, QUANTILE = 2.0, 0.7
Long = np.longdouble


def sigmoid(t):
    return np.exp(-np.logaddexp(0, -t))


def trials(successes, failures, t):
    p, q = sigmoid(t), sigmoid(-t)
    value = successes * np.logaddexp(0, -t) + failures * np.logaddexp(0, t)
    return np.array([value, failures * p - successes * q, (successes + failures) * p * q])


def efron(times, events, weights, t):
    """Minus the logarithm of Cox's partial likelihood, with its gradient and Hessian in the scores."""
    value, slope, hessian = Long(0), -weights * events, np.zeros((len(t), len(t)), Long)
    for time in np.unique(times[events]):
        tied, at_risk = events & (times == time), times >= time
        top = t[at_risk].max()
        value -= weights[tied] @ t[tied]
        for gone in range(tied.sum()):
            risks = weights * np.exp(np.where(at_risk, t - top, -np.inf)) * (1 - tied * Long(gone) / tied.sum())
            shares, weight = risks / risks.sum(), weights[tied].mean()
            value, slope = value + weight * (top + np.log(risks.sum())), slope + weight * shares
            hessian += weight * (np.diag(shares) - np.outer(shares, shares))
    return value, slope, hessian


def terms(loss, y, t, width=0.0):
    """Each row's loss, gradient and Hessian, for scores t of shape (n, k).

    `width` is that of a quantile's smoothing, or of an ordinal model's middle class.
    """
    if loss == "softmax":
        grown = np.exp(t - t.max(axis=1, keepdims=True))
        p, truth = grown / grown.sum(axis=1, keepdims=True), np.eye(t.shape[1])[y.astype(int)]
        value = np.log(grown.sum(axis=1)) + t.max(axis=1) - (t * truth).sum(axis=1)
        return value, p - truth, p[:, :, None] * (np.eye(t.shape[1]) - p[:, None, :])
    t = t[:, 0]
    if loss == "logistic":
        p, q = np.exp(-np.logaddexp(0, -t)), np.exp(-np.logaddexp(0, t))
        found = np.logaddexp(0, (1 - 2 * y) * t), np.where(y, -q, p), p * q
    elif loss == "probit":
        margin = ((2 * y - 1) * t).astype(float)
        ratio = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
        found = -log_ndtr(margin).astype(Long), (1 - 2 * y) * ratio, np.clip(ratio * (ratio + margin), 0, 1)
    elif loss == "cloglog":
        rate = np.exp(np.clip(t, -9000, 9000))
        ratio = rate / np.expm1(np.minimum(rate, 9000)) * (rate < 9000)
        of_ones = -np.log(-np.expm1(-rate)), -ratio, np.maximum(ratio * (rate + ratio - 1), 0)
        found = np.where(y == 1, of_ones, rate)
    elif loss == "binomial":
        found = trials(y, 1 - y, t)
    elif loss == "negative_binomial":
        found = trials(y, THETA, t - np.log(Long(THETA)))
    elif loss == "quantile" and width == 0:
        found = (t - y) * ((t > y) - QUANTILE), 0 * t, 0 * t
    elif loss == "quantile":
        found = trials(QUANTILE, 1 - QUANTILE, (t - y) / width) * np.array([[width], [1], [1 / width]])
    elif loss == "ordinal":
        # A row of the middle class lies above one threshold and below the other.
        found = trials(1.0 * (y == 1), 1.0 * (y == 0), t) + trials(1.0 * (y == 2), 1.0 * (y == 1), t - width)
        found = found[0] - (y == 1) * np.log(-np.expm1(-Long(width))), found[1], found[2]
    elif loss == "squared":
        found = (t - y) ** 2 / 2, t - y, np.ones_like(t)
    elif loss == "logcosh":
        found = np.logaddexp(t - y, y - t) - np.log(Long(2)), np.tanh(t - y), 1 - np.tanh(t - y) ** 2
    elif loss == "poisson":
        found = np.exp(t) - y * t, np.exp(t) - y, np.exp(t)
    elif loss == "gamma":
        found = t + y * np.exp(-t), 1 - y * np.exp(-t), y * np.exp(-t)
    else:
        up, down = np.exp(t / 2), y * np.exp(-t / 2)
        found = 2 * up + 2 * down - 4 * np.sqrt(y), up - down, (up + down) / 2
    return found[0], found[1][:, None], found[2][:, None, None]


@dataclass
class Case:
    loss: str
    X: np.ndarray
    y: np.ndarray
    alpha: float
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    intercept: bool = True
    width: float = 0.0

    def estimator(self, **settings):
        settings = {"alpha": self.alpha, "fit_intercept": self.intercept} | settings
        if self.loss in ("logistic", "softmax"):
            return osculate.LogisticRegression(**settings)
        if self.loss in ("probit", "cloglog"):
            return osculate.LogisticRegression(link=self.loss, **settings)
        if self.loss == "ordinal":
            return osculate.LogisticRegression(ordinal=True, **settings)
        given = {"negative_binomial": {"theta": THETA}, "quantile": {"quantile": QUANTILE}}.get(self.loss, {})
        return osculate.GLMRegressor(loss=self.loss, **given, **settings)

    def fit(self, convert=np.asarray, **settings):
        event = self.events() if self.loss == "cox" else None
        return self.estimator(**settings).fit(convert(self.X), self.y, self.weight, self.offset, event=event)

    def events(self):
        return np.arange(len(self.y)) % 3 > 0

    def _at(self, scores, coef):
        weight = np.ones(len(self.y), Long) if self.weight is None else self.weight.astype(Long)
        keep, share = weight > 0, weight[weight > 0] / weight.sum()
        scores = scores if self.offset is None else scores + self.offset[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            if self.loss == "cox":
                value, slope, hessian = efron(self.y[keep], self.events()[keep], weight[keep], scores[keep, 0])
                value = value / weight.sum() + self.alpha * (coef**2).sum() / 2
                return value, keep, share, (slope / weight[keep])[:, None], hessian / weight.sum()
            value, slope, curvature = terms(self.loss, self.y[keep].astype(Long), scores[keep], self.width)
            return share @ value + self.alpha * (coef**2).sum() / 2, keep, share, slope, curvature

    def value(self, model):
        coef = np.atleast_2d(model.coef_).astype(Long).T
        if self.loss == "ordinal":
            low, high = model.thresholds_.astype(Long)
            return replace(self, width=high - low)._at(self.X.astype(Long) @ coef - low, coef)[0]
        return self._at(self.X.astype(Long) @ coef + np.asarray(model.intercept_, Long), coef)[0]

    def rounding(self, model):
        """Of `value`, whose scores are sums of terms that may dwarf them."""
        used = self.X if self.weight is None else self.X[self.weight > 0]
        size = 1 + (np.abs(used) @ np.abs(np.atleast_2d(model.coef_)).T + np.abs(model.intercept_)).max()
        return np.finfo(Long).eps * size + 1e-15 * abs(self.value(model))

    def optimum(self, settled=True):
        """Unless it must have `settled`, the lowest value that it reaches will do: that is still an upper bound."""
        if self.loss == "ordinal":
            start = None

            def profile(logarithm):
                nonlocal start
                value, start, _ = replace(self, width=np.exp(logarithm))._newton(False, start)
                return value

            return profile(minimize_scalar(profile, bounds=(-6, 7), options={"xatol": 1e-7}).x)
        if self.loss == "quantile":
            start, widest = None, np.abs(self.y - np.median(self.y) - (0 if self.offset is None else self.offset)).max()
            for width in widest * 0.1 ** np.arange(13):
                _, start, point = replace(self, width=width)._newton(False, start)
            return self._at(*point)[0]
        return self._newton(settled)[0]

    def _newton(self, settled, start=None):
        """Damped steps, on centred columns that are made orthonormal together with the penalty."""
        (n, d), k = self.X.shape, int(self.y.max()) + 1 if self.loss == "softmax" else 1
        used = np.ones(n, bool) if self.weight is None else self.weight > 0
        Z = self.X.astype(Long) - (self.X[used].mean(axis=0) if self.intercept else 0)
        Z, pick = np.hstack([Z, np.ones((n, int(self.intercept)))]), np.eye(d, d + self.intercept)
        if Z.shape[1]:
            stacked = np.vstack([Z[used].astype(float) / np.sqrt(n), np.sqrt(self.alpha) * pick])
            basis = np.linalg.inv(np.linalg.qr(stacked, mode="r")).astype(Long)
            Z, pick = Z @ basis, pick @ basis
        theta, damping, size = np.zeros((Z.shape[1], k), Long) if start is None else start, 1.0, Z.shape[1] * k
        value, keep, share, slope, curvature = self._at(Z @ theta, pick @ theta)
        for _ in range(3000 if settled else 200):
            gradient = Z[keep].T @ (share[:, None] * slope) + self.alpha * pick.T @ (pick @ theta)
            if self.loss == "cox":
                hessian = Z[keep].T @ curvature @ Z[keep]
            else:
                hessian = np.einsum("ia,ikl,ib->akbl", Z[keep] * share[:, None], curvature, Z[keep]).reshape(size, size)
            hessian = hessian + np.kron(self.alpha * pick.T @ pick, np.eye(k)) + damping * np.eye(size)
            step = np.linalg.lstsq(hessian.astype(float), gradient.ravel().astype(float), rcond=1e-15)[0]
            moved = theta - step.reshape(theta.shape)
            trial = self._at(Z @ moved, pick @ moved)
            if trial[0] < value:
                theta, damping, (value, keep, share, slope, curvature) = moved, damping / 10, trial
            elif abs(gradient.ravel() @ step) <= 1e-18 * abs(value) + 1e-40:
                return value, theta, (Z @ theta, pick @ theta)
            else:
                damping = max(damping, 1e-14) * 30
        assert not settled, "the reference solver did not converge"
        return value, theta, (Z @ theta, pick @ theta)

    def null(self):
        return replace(self, X=self.X[:, :0]).optimum()

    def excess(self, model):
        optimum = self.optimum()
        return float((self.value(model) - optimum) / (self.null() - optimum))


def targets(rng, loss, signal):
    """Targets drawn around scores of shape (n, 3), of which only a softmax uses more than the first."""
    t = signal[:, 0]
    if loss == "softmax":
        y = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
        y[:3] = [0, 1, 2]
        return y
    if loss == "cox":
        return np.ceil(20 * rng.exponential(np.exp(-t)))
    if loss in ("logistic", "probit", "cloglog"):
        y = (t + rng.logistic(size=len(t)) > 0).astype(int)
        y[:2] = [0, 1]
        return y
    if loss == "ordinal":
        y = np.digitize(t + rng.logistic(size=len(t)), [-0.7, 0.7])
        y[:3] = [0, 1, 2]
        return y
    if loss == "binomial":
        return rng.binomial(5, sigmoid(t)) / 5
    if loss == "negative_binomial":
        return rng.poisson(rng.gamma(THETA, np.exp(t) / THETA)).astype(float)
    if loss in ("squared", "logcosh", "quantile"):
        return t + rng.standard_t(4, len(t))
    amounts = rng.gamma(2, np.exp(t) / 2)
    return {"poisson": rng.poisson(np.exp(t)).astype(float), "gamma": amounts}.get(loss, amounts * (amounts > 0.3))


def plain(rng, loss, n=200, d=5, alpha=1e-3):
    X = rng.normal(size=(n, d))
    return Case(loss, X, targets(rng, loss, X @ rng.normal(size=(d, 3)) / np.sqrt(d)), alpha)


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))
