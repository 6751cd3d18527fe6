"""Generalised linear models, kernel machines, single neurons and chain CRFs by a globally convergent Newton method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._native import __version__

if TYPE_CHECKING:
    from ._additive import AdditiveClassifier, AdditiveRegressor
    from ._anova import anova
    from ._crf import ChainCRF
    from ._kernel import KernelClassifier, KernelRegressor
    from ._linear import GLMRegressor, LogisticRegression
    from ._load import load
    from ._neuron import NeuronRegressor

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "ChainCRF",
    "GLMRegressor",
    "KernelClassifier",
    "KernelRegressor",
    "LogisticRegression",
    "NeuronRegressor",
    "__version__",
    "anova",
    "load",
]

# Loaded on first use, so that the command line starts without NumPy and scikit-learn.
_HOMES = {
    "AdditiveClassifier": "_additive",
    "AdditiveRegressor": "_additive",
    "ChainCRF": "_crf",
    "GLMRegressor": "_linear",
    "KernelClassifier": "_kernel",
    "KernelRegressor": "_kernel",
    "LogisticRegression": "_linear",
    "NeuronRegressor": "_neuron",
    "anova": "_anova",
    "load": "_load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'osculate' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return list(__all__)
