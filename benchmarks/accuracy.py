"""Test loss on raw tables against gradient boosting, and additive models against mgcv and EBM.

    python benchmarks/accuracy.py DATA [tables] [ebm] [large] [many-classes] [bam] [simulation]

`bam` and `simulation` need Rscript, with mgcv.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error

import osculate
from measure import seconds
from statistician import in_r, policies

QUIET: dict[str, Any] = {"verbose": 0, "allow_writing_files": False}
MOST_TRAINING_ROWS = 15_000
PRICES = ("diamonds", "house")
SIMULATIONS = 20

Trial = tuple[float, float, float]


def raw_tables(data: Path) -> Iterator[tuple[str, str, list[Any]]]:
    """Each table's name, its kind of estimator, and its training and test rows. Copies of rows are dropped."""
    for path in sorted(data.glob("tables/*.parquet")):
        X = pd.read_parquet(path).drop_duplicates().sample(frac=1, random_state=0)
        y = X.pop("target")
        kind = "Classifier" if y.nunique() == 2 or not pd.api.types.is_numeric_dtype(y) else "Regressor"
        if kind == "Classifier":
            y = pd.Series(np.unique(y, return_inverse=True)[1])
        elif path.stem.startswith(PRICES):
            y = np.log1p(y)
        X = X.astype({name: float if pd.api.types.is_numeric_dtype(X[name]) else "category" for name in X})
        first = len(X) // 4
        yield (
            path.stem,
            kind,
            [part[rows] for rows in (slice(first, first + MOST_TRAINING_ROWS), slice(first)) for part in (X, y)],
        )


def trial(model: Any, X: Any, y: Any, X_test: Any, y_test: Any, **on_one_thread: int) -> Trial:
    """The test loss, the CPU seconds of the fit, and the least seconds of three predictions of the test rows."""
    started = time.process_time()
    model.fit(X, y)
    spent = time.process_time() - started
    predict = partial(getattr(model, "predict_proba", model.predict), X_test, **on_one_thread)
    loss = partial(log_loss, labels=model.classes_) if hasattr(model, "predict_proba") else root_mean_squared_error
    return loss(y_test, predict()), spent, min(seconds(predict, rest=0) for _ in range(3))


def print_ratios(results: dict[str, dict[str, Trial]], peer: str) -> None:
    losses, *times = (pd.DataFrame(results).T.map(lambda found, at=at: found[at]) for at in range(3))
    ratios = losses.div(losses[peer], axis=0)
    totals = {"geometric mean": np.exp(np.log(ratios).mean()), "median": ratios.median(), "worst": ratios.max()}
    for name, spent in zip(("time to fit", "time to predict"), times, strict=True):
        totals[name] = np.exp(np.log(spent.div(spent[peer], axis=0)).mean())
    print(pd.concat([ratios, pd.DataFrame(totals).T]).round(3))


def tables(data: Path) -> None:
    results = {}
    for name, kind, parts in raw_tables(data):
        shared: dict[str, Any] = {"missing": "fill", "n_jobs": 1, "random_state": 0}
        ours = {"auto": getattr(osculate, f"Kernel{kind}")(kernel="auto", **shared)}
        ours["additive"] = getattr(osculate, f"Additive{kind}")(**shared)
        results[name] = {label: trial(model, *parts) for label, model in ours.items()}
        levels = list(parts[0].select_dtypes("category"))
        parts[::2] = [X.assign(**{column: X[column].cat.codes for column in levels}) for X in parts[::2]]
        peer = CatBoostClassifier if kind == "Classifier" else CatBoostRegressor
        results[name]["CatBoost"] = trial(peer(thread_count=1, cat_features=levels, **QUIET), *parts, thread_count=1)
    print_ratios(results, "CatBoost")


def ebm(data: Path) -> None:
    from interpret import glassbox

    results = {}
    for name, kind, parts in raw_tables(data):
        models = getattr(osculate, f"Additive{kind}"), getattr(glassbox, f"ExplainableBoosting{kind}")
        results[name] = {
            label: trial(model(n_jobs=1), *parts) for label, model in zip(("additive", "EBM"), models, strict=True)
        }
    print_ratios(results, "EBM")


def split(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    order = np.random.default_rng(0).permutation(len(table))
    return table.iloc[order[len(table) // 5 :]], table.iloc[order[: len(table) // 5]]


def race_classes(name: str, train: pd.DataFrame, test: pd.DataFrame, target: str, kernels: list[str]) -> None:
    models = {kernel: osculate.KernelClassifier(kernel=kernel) for kernel in kernels}
    for label, model in (models | {"CatBoost": CatBoostClassifier(**QUIET)}).items():
        spent = seconds(model.fit, train.drop(columns=target), train[target])
        loss = log_loss(test[target], model.predict_proba(test.drop(columns=target)))
        print(f"{name}, {label}: {spent:.1f} s, test log loss {loss:.4f}")


def large(data: Path) -> None:
    for name in ("higgs", "susy"):
        train, test = (pd.read_parquet(data / f"{name}/{part}.parquet") for part in ("train", "test"))
        race_classes(name, train, test, "label", ["auto"])
    race_classes("covtype", *split(pd.read_parquet(data / "covtype/covtype.parquet")), "Cover_Type", ["auto"])
    (X, rate, years), (X_test, rate_test, years_test) = (
        (part.drop(columns=["ClaimNb", "Exposure"]), part.ClaimNb / part.Exposure, part.Exposure)
        for part in split(policies(data))
    )
    peer = CatBoostRegressor(loss_function="Poisson", cat_features=list(X.select_dtypes(exclude="number")), **QUIET)
    for label, model in {"auto": osculate.KernelRegressor(loss="poisson", kernel="auto"), "CatBoost": peer}.items():
        spent = seconds(lambda fit=model.fit: fit(X, rate, sample_weight=years))
        deviance = mean_poisson_deviance(rate_test, model.predict(X_test), sample_weight=years_test)
        print(f"insurance, {label}: {spent:.1f} s, test deviance {deviance:.4f}")


def many_classes(_: Path) -> None:
    shape = {"n_informative": 16, "n_redundant": 0, "n_classes": 26, "n_clusters_per_class": 3}
    X, y = make_classification(20_000, 16, **shape, class_sep=2.0, flip_y=0, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(label=y)
    race_classes("26 classes", table[:16_000], table[16_000:], "label", ["auto", "rbf"])


def bam(data: Path) -> None:
    claims = policies(data).assign(Density=lambda table: np.log(table.Density))
    flights = pd.read_parquet(data / "flights3m/flights3m.parquet").astype({"origin": str})
    flights = flights[flights.groupby("origin").origin.transform("size") > 100]
    flights = flights.assign(late=(flights.delay > 15) * 1, date=31.0 * flights.month + flights.day)
    curves = " + ".join(f"s({name}, k=20)" for name in ("DrivAge", "VehAge", "BonusMalus", "Density"))
    levels = " + ".join(f's({name}, bs="re")' for name in ("Region", "VehBrand"))
    jobs: dict[str, tuple[pd.DataFrame, Any, str]] = {
        f"ClaimNb ~ offset(log(Exposure)) + VehGas + {curves} + s(VehPower, k=10) + {levels}"
        " + ti(DrivAge, BonusMalus, k=8)": (claims, osculate.AdditiveRegressor(loss="poisson"), "poisson"),
        'late ~ s(date, k=100) + s(minute_of_day, k=24) + s(distance, k=20) + s(origin, bs="re")'
        " + ti(date, minute_of_day, k=10)": (flights, osculate.AdditiveClassifier(), "binomial"),
    }
    for formula, (table, model, family) in jobs.items():
        (train, test), target = split(table), formula.split()[0]
        ours = seconds(model.set_params(formula=formula).fit, train)
        fit = f"m <- mgcv::bam({formula}, {family}, data[1:{len(train)}, ], discrete = TRUE, nthreads = 2)"
        code = f'c(system.time({fit})[[3]], predict(m, data[-(1:{len(train)}), ], type = "response"))'
        theirs, *means = in_r(f"library(mgcv); {code}", pd.concat([train, test])).to_numpy().ravel()
        loss = log_loss if is_classifier(model) else mean_poisson_deviance
        own = model.predict_proba(test) if is_classifier(model) else model.predict(test)
        ratio = loss(test[target], own) / loss(test[target], means)
        print(f"{target}: {ours:.2f} s, bam {theirs:.1f} s: {theirs / ours:.1f} times ours, loss ratio {ratio:.5f}")


def simulation(_: Path) -> None:
    """Gu and Wahba's four test functions, of which the last is zero."""
    rng, formula = np.random.default_rng(0), "y ~ " + " + ".join(f"s(x{at}, k=20)" for at in range(4))
    families: dict[str, tuple[Any, float, Callable[[Any], Any], Callable[[Any], Any]]] = {
        "gaussian": (osculate.AdditiveRegressor(), 1, lambda score: score, lambda mean: rng.normal(mean, 2)),
        "poisson": (osculate.AdditiveRegressor(loss="poisson"), 0.2, np.exp, rng.poisson),
        "binomial": (osculate.AdditiveClassifier(), 0.4, expit, lambda mean: rng.binomial(1, mean)),
    }
    for family, (model, size, link, draw) in families.items():
        table = pd.DataFrame(rng.uniform(size=(1000 * SIMULATIONS, 4))).add_prefix("x")
        bumps = 2e5 * table.x2**11 * (1 - table.x2) ** 6 + 1e4 * table.x2**3 * (1 - table.x2) ** 10
        truth = size * (2 * np.sin(np.pi * table.x0) + np.exp(2 * table.x1) + bumps - 7)
        table = table.assign(y=draw(link(truth)), run=np.arange(len(table)) // 1000)
        each = f'function(part) predict(gam({formula}, {family}, part, method = "REML"))'
        theirs = in_r(f"library(mgcv); unlist(lapply(split(data, data$run), {each}))", table).to_numpy().ravel()
        scores, bands = [], []
        for _run, part in table.groupby("run"):
            model.set_params(formula=formula).fit(part)
            scores.append(model.predict_terms(part).sum(axis=1) + model.baseline_)
            bands.append(model.predict_interval(part))
        ratio = root_mean_squared_error(truth, np.concatenate(scores)) / root_mean_squared_error(truth, theirs)
        lower, upper = np.concatenate(bands).T
        print(
            f"{family}: error {ratio:.3f} times mgcv's, 95% bands cover {link(truth).between(lower, upper).mean():.1%}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in (tables, ebm, large, many_classes, bam, simulation):
        if job.__name__.replace("_", "-") in sys.argv[2:] or len(sys.argv) == 2:
            job(Path(sys.argv[1]))
