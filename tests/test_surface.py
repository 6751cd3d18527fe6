"""Nothing in the snapshot of the Python package goes away. Run this file to print the surface as it is today."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

import osculate

SNAPSHOT = Path(__file__).parent / "surface" / "python.txt"

# Their defaults may improve between releases.
TUNED = {"tol", "max_iter"}


def parameters(name: str, function: Any) -> Iterator[str]:
    """A line each, with its position unless it is keyword-only. The first lists those that a call must give."""
    every = inspect.signature(function).parameters.values()
    yield f"{name}({', '.join(each.name for each in every if each.default is each.empty)})"
    # A parameter that has gained a default can still be given.
    names = [each.name for each in every if each.kind is each.POSITIONAL_OR_KEYWORD]
    if names[:2] == ["X", "y"]:
        yield f"{name}(X, y)"
    for position, each in enumerate(every):
        if each.default is not each.empty:
            place = "*" if each.kind is each.KEYWORD_ONLY else position
            yield f"{name}({place}: {each.name}={'...' if each.name in TUNED else repr(each.default)})"


def members(name: str, thing: Any) -> Iterator[str]:
    for member in sorted(dir(thing)):
        # These are scikit-learn's to keep or change.
        if member.startswith("_") or hasattr(BaseEstimator, member) or member.endswith("_request"):
            continue
        if not hasattr(thing, member):
            continue
        value = getattr(thing, member)
        yield from parameters(f"{name}.{member}", value) if inspect.ismethod(value) else [f"{name}.{member}"]


def surface() -> Iterator[str]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc"))
    y = np.maximum(X.a + rng.normal(size=80), 0)
    yield from (f"osculate.{name}" for name in dir(osculate))
    yield from parameters("load", osculate.load)
    fitted = {}
    for name, kind in ((name, getattr(osculate, name)) for name in dir(osculate)):
        if inspect.isclass(kind):
            model = kind()
            if kind is osculate.ChainCRF:
                fitted[name] = model.fit([[["a"], ["b"]]], [["A", "B"]])
            else:
                chosen = {"alpha": "auto"} if "alpha" in model.get_params() else {}
                fitted[name] = model.set_params(**chosen).fit(X, y > 0 if is_classifier(model) else y)
            yield from parameters(name, kind)
            yield from (line for line in members(name, model) if line.split(".")[1] not in model.get_params())
    linear = fitted["GLMRegressor"]
    yield from members("report_", linear.report_)
    yield from members("report_.history[]", linear.report_.history[0])
    yield from members("path_", linear.path_)
    yield from members("diagnostics_", fitted["NeuronRegressor"].diagnostics_)
    yield from members("KernelRegressor", osculate.KernelRegressor(kernel="auto").fit(X, y))
    yield from members("summary()", linear.summary(X, y))
    yield from (f"path().{name}" for name in linear.path(X, y))
    plain = osculate.GLMRegressor().fit(X, y)
    yield from members("anova()", osculate.anova(plain, plain))


def test_everything_in_the_snapshot_is_still_there() -> None:
    promised = [line for line in SNAPSHOT.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    assert promised and not set(promised) - set(surface())


if __name__ == "__main__":
    print(*dict.fromkeys(surface()), sep="\n")
