"""The problems on which speed is measured. docs/benchmarks.md says where each data set comes from."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import OneHotEncoder

import osculate

Array = NDArray[Any]
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


@dataclass
class Linear:
    """Mean loss + alpha ((1 - l1_ratio) / 2 |w|^2 + l1_ratio |w|_1), on columns as users have them."""

    loss: str
    X: Any
    y: Array
    alpha: float
    weight: Array | None = None
    frame: pd.DataFrame | None = None
    l1_ratio: float = 0.0

    @property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weight is None else self.weight.sum())

    @property
    def table(self) -> Any:
        """For solvers that take categories."""
        return self.X if self.frame is None else self.frame

    def estimator(self, **settings: Any) -> Any:
        settings |= {"alpha": self.alpha, "l1_ratio": self.l1_ratio}
        if self.loss == "poisson":
            return osculate.GLMRegressor(loss="poisson", **settings)
        return osculate.LogisticRegression(**settings)

    def value(self, coef: Any, intercept: Any) -> float:
        weights = np.atleast_2d(np.asarray(coef, np.float64))
        scores = self.X @ weights.T + np.ravel(intercept)
        if self.loss == "softmax":
            rows = np.logaddexp.reduce(scores, axis=1) - np.take_along_axis(scores, self.y[:, None], axis=1)[:, 0]
        elif self.loss == "logistic":
            rows = np.logaddexp(0, (1 - 2 * self.y) * scores[:, 0])
        else:
            rows = np.exp(scores[:, 0]) - self.y * scores[:, 0]
        penalty = (1 - self.l1_ratio) * np.square(weights).sum() / 2 + self.l1_ratio * np.abs(weights).sum()
        return float(np.average(rows, weights=self.weight) + self.alpha * penalty)

    def null_value(self) -> float:
        if self.loss == "poisson":
            rate = np.average(self.y, weights=self.weight)
            return float(rate * (1 - np.log(rate)))
        shares = np.bincount(self.y, self.weight) / self.total_weight
        return float(-shares @ np.log(shares))


@dataclass
class Kernel:
    """Logistic loss with a Gaussian kernel, judged by its log loss on the test rows."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array
    gamma: float
    n_centers: int
    alpha: float = 1e-9

    @property
    def centers(self) -> Array:
        return self.X[: self.n_centers]

    def estimator(self, **settings: Any) -> Any:
        settings |= {"gamma": self.gamma, "alpha": self.alpha, "centers": self.centers}
        return osculate.KernelClassifier(standardize=False, **settings)

    def test_loss(self, scores: Array) -> float:
        return float(np.logaddexp(0, (1 - 2 * self.y_test) * scores).mean())


def table(path: Path, target: str) -> tuple[Array, Array]:
    frame = pd.read_parquet(path)
    return np.ascontiguousarray(frame.drop(columns=target), np.float64), frame[target].to_numpy(np.int64)


def covtype(data: Path, standardised: int = 0) -> tuple[Array, Array]:
    """With the first `standardised` columns at zero mean and unit variance. Classes count from 0."""
    X, y = table(data / "covtype/covtype.parquet", "Cover_Type")
    leading = X[:, :standardised]
    leading[:] = (leading - leading.mean(axis=0)) / leading.std(axis=0)
    return X, y - 1


def fashion(data: Path, part: str = "train") -> tuple[Array, Array]:
    folder = data / "fashion" if (data / "fashion").exists() else DEBIAN_FASHION
    images, labels = (
        gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()) for name in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images[16:], np.uint8).reshape(-1, 28 * 28) / 255, np.frombuffer(labels[8:], np.uint8).astype(
        int
    )


def libsvm(path: Path, width: int | None = None) -> tuple[Any, Array]:
    X, y = load_svmlight_file(str(path), n_features=width)
    X.indices, X.indptr = (index.astype(np.int32) for index in (X.indices, X.indptr))
    return X, np.unique(y, return_inverse=True)[1]


def binary(X: Any, y: Array, positive: int = 1, C: float = 1) -> Linear:
    return Linear("logistic", X, (y == positive).astype(int), 1 / C / len(y))


def multiclass(X: Any, y: Array, C: float = 1) -> Linear:
    return Linear("softmax", X, y, 1 / C / len(y))


def insurance(data: Path) -> Linear:
    policies = pd.read_parquet(data / "fremtpl2/fremtpl2.parquet")
    exposure, claims = policies["Exposure"].to_numpy(), policies["ClaimNb"].to_numpy()
    frame = policies[policies.columns.difference(["ClaimNb", "Exposure", "ClaimAmount", "Density"], sort=False)]
    frame = frame.astype("category")
    return Linear("poisson", OneHotEncoder().fit_transform(frame), claims / exposure, 1e-4, exposure, frame)


def clicks(data: Path) -> Linear:
    """Late flights from indicators and their crosses, which is the shape of click prediction."""
    flights = pd.read_parquet(data / "flights3m/flights3m.parquet")
    flights["hour"] = flights["minute_of_day"] // 60
    start, end, date, hour = ["origin"], ["destination"], ["month", "day"], ["hour"]
    groups = [start, end, date, hour, start + end, start + end + hour, start + date, end + date, date + hour]
    codes = [flights.groupby(group, observed=True).ngroup() for group in groups]
    return binary(OneHotEncoder().fit_transform(np.column_stack(codes)), flights["delay"].to_numpy() > 15)


def hashed_clicks(data: Path) -> Linear:
    """A million of those rows as a log has them: a fifth of the entries are absent, and the rest are hashed."""
    whole, rng, width = clicks(data), np.random.default_rng(0), 2**20
    rows = rng.permutation(len(whole.y))[:1_000_000]
    X = whole.X[rows]
    X.data[rng.random(X.nnz) <= 0.2] = 0
    X.eliminate_zeros()
    hashed = sp.csr_matrix((X.data, rng.integers(width, size=X.shape[1])[X.indices], X.indptr), (len(rows), width))
    hashed.sum_duplicates()
    return binary(hashed, whole.y[rows])


def _split(X: Array, y: Array, rows: int, gamma: float, n_centers: int) -> Kernel:
    train, test = np.split(np.random.default_rng(0).permutation(len(y))[: rows + 100_000], [rows])
    return Kernel(X[train], y[train].astype(int), X[test], y[test].astype(int), gamma, n_centers)


def covtype_kernel(data: Path, rows: int, n_centers: int) -> Kernel:
    X, y = covtype(data, standardised=10)
    return _split(X, y == 1, rows, 0.125, n_centers)


def flights_kernel(data: Path) -> Kernel:
    flights = pd.read_parquet(data / "flights3m/flights3m.parquet")
    X = flights[["month", "day", "weekday", "minute_of_day", "distance"]].to_numpy(np.float64)
    return _split((X - X.mean(axis=0)) / X.std(axis=0), flights["delay"].to_numpy() > 0, 2_900_000, 0.5, 2000)


def lasso(problem: Linear, share: float) -> Linear:
    """At a `share` of the alpha that sets every coefficient to zero."""
    problem.alpha = share * np.abs(problem.X.T @ (problem.y - problem.y.mean())).max() / len(problem.y)
    problem.l1_ratio = 1.0
    return problem


def reviews(data: Path) -> Linear:
    return binary(*libsvm(data / "movie_reviews/counts.svm.gz"), C=100)


LINEAR: dict[str, Callable[[Path], Linear]] = {
    "covtype-binary": lambda data: binary(*covtype(data)),
    "covtype-softmax": lambda data: multiclass(*covtype(data)),
    "fashion-binary": lambda data: binary(*fashion(data), positive=6),
    "fashion-softmax": lambda data: multiclass(*fashion(data)),
    "insurance-poisson": insurance,
    "flights-clicks": clicks,
    "hashed-clicks": hashed_clicks,
    "reviews-text": reviews,
    "sector-softmax": lambda data: multiclass(*libsvm(data / "sector/train.svm.gz"), C=100),
    "covtype-lasso-100": lambda data: lasso(binary(*covtype(data, standardised=54)), 1e-2),
    "covtype-lasso-1000": lambda data: lasso(binary(*covtype(data, standardised=54)), 1e-3),
    "reviews-lasso-100": lambda data: lasso(reviews(data), 1e-2),
    "reviews-lasso-1000": lambda data: lasso(reviews(data), 1e-3),
}

KERNEL: dict[str, Callable[[Path], Kernel]] = {
    "covtype-kernel-small": lambda data: covtype_kernel(data, 100_000, 1000),
    "covtype-kernel": lambda data: covtype_kernel(data, 480_000, 4000),
    "flights-kernel": flights_kernel,
}
