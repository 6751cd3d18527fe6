"""Opens a model file as the estimator that would have fitted it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._additive import AdditiveClassifier, AdditiveRegressor
from ._base import PYTHON, TableEstimator
from ._crf import ChainCRF
from ._frames import OF_THE_TARGET
from ._kernel import KernelClassifier, KernelRegressor
from ._linear import GLMRegressor, LogisticRegression
from ._neuron import NeuronRegressor
from ._structure import Structure

_ESTIMATORS: dict[tuple[str, bool], type[TableEstimator]] = {
    ("linear", True): LogisticRegression,
    ("linear", False): GLMRegressor,
    ("additive", True): AdditiveClassifier,
    ("additive", False): AdditiveRegressor,
    ("kernel", True): KernelClassifier,
    ("kernel", False): KernelRegressor,
    ("neuron", False): NeuronRegressor,
}
# The parameters that are dicts, which a file holds as pairs.
_MAPPINGS = ("class_weight", "monotone")
# The engine wraps the numbers of alpha, gamma and clip in one of these.
_TAGS = {"value", "among"}


def _terms(settings: dict[str, Any]) -> dict[str, Any]:
    """The parameters that say what the features are. The engine's record of them is complete, and Python's is not."""
    options, gamma, groups = settings["options"], settings.get("gamma"), settings.get("l1_groups")
    if isinstance(groups, dict):
        groups = groups["labels"] if "labels" in groups else dict(groups["named"])
    return {
        "crosses": [tuple(pair) for pair in options["crosses"]] or None,
        "categorical_features": options.get("categorical") or None,
        "text_features": options.get("text") or None,
        "hash_bits": options["hash_bits"],
        "l1_groups": groups,
        "special": dict(options.get("special", [])) or None,
        "bands": (dict(bands["breaks"]) or bands["most"] or "auto") if (bands := settings.get("bands")) else None,
        "reference": dict(options["references"]) or None,
        **({"gamma": gamma["by_column"]} if isinstance(gamma, dict) and "by_column" in gamma else {}),
    }


def _parameters(settings: dict[str, Any]) -> dict[str, Any]:
    """The engine's settings as Python spells them."""
    flat = settings | settings["options"]
    flat |= {name: value[tag] for name, value in flat.items() if isinstance(value, dict) for tag in _TAGS & set(value)}
    weights = flat["class_weight"]
    if isinstance(weights, dict):
        weights = [[*label.values(), weight] for label, weight in weights["given"]]
    flat |= {"class_weight": None if weights == "uniform" else weights, "random_state": flat["seed"]}
    flat["theta"] = flat.get("theta") or "auto"
    if flat.get("loss") == "ordinal":
        flat |= {
            "loss": "cross_entropy",
            "ordinal": [value for label in flat["order"] for value in label.values()] or True,
        }
    if "kernel" in flat:
        flat["gamma"] = None if flat["kernel"] == "auto" else flat["gamma"]
    flat["monotone"] = flat.get("monotone") or None
    if "interactions" in flat:
        flat["interactions"] = "auto" if flat["interactions"] is None else flat["interactions"]
    return flat | {"clip": None if flat.get("clip") == "off" else flat.get("clip"), "memory_limit": None}


def _table_estimator(kind: str, model: _native.Model) -> TableEstimator:
    about = json.loads(model.describe())
    estimator = _ESTIMATORS[kind, bool(about["classes"])]()
    saved = json.loads(model.attribute(PYTHON) or "{}")
    settings = json.loads(model.settings())
    given = saved.get("parameters") or _parameters(settings)
    pairs = {name: dict(value) for name, value in given.items() if name in _MAPPINGS and isinstance(value, list)}
    given |= pairs | _terms(settings)
    estimator.set_params(**{name: value for name, value in given.items() if name in estimator.get_params()})
    names = saved.get("names") or [name for name, role in model.columns() if role not in OF_THE_TARGET]
    values = [value for label in about["classes"] for value in label.values()]
    mixed = len({isinstance(value, str) for value in values}) > 1
    label_type = saved.get("labels") or (object if mixed else np.array(values).dtype)
    estimator._adopt(model, np.empty(0, label_type), None if about["matrix_width"] else names, {})
    estimator._structure = Structure.of(settings["options"], model.columns())
    return estimator


def load(path: str | os.PathLike[str]) -> Any:
    """Reads a model file written by `save`, the command line or the Rust library. It holds no code."""
    data = Path(path).read_bytes()
    try:
        kind = _native.model_kind(data)
        return ChainCRF._from_bytes(data) if kind == "crf" else _table_estimator(kind, _native.Model(data))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
