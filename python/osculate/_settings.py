"""Checks the types of parameters, and spells them as the engine's settings. The engine checks their ranges."""

import datetime
import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np
from sklearn.utils import check_random_state

from . import _frames, _inputs, _native

LOSS_PARAMETERS = {name: parameters for name, (parameters, _) in _native.regression_losses()}
_LOSS_DEFAULTS = {"power": 1.5, "scale": 1.0, "theta": None, "quantile": 0.5}
# The parameters that may be lists.
SEQUENCES = ("alpha", "ordinal", "categorical_features", "text_features")
# Those that give columns lists of numbers, which only the engine's settings record.
OF_COLUMNS = ("special", "bands")
POSITIVE_LOSSES = [name for name, (_, takes_negatives) in _native.regression_losses() if not takes_negatives]


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Stores a constructor's arguments on its `self`, untouched and under their own names, as scikit-learn requires."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def number(name: str, value: Any, words: tuple[str, ...] = ()) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be {' or '.join(['a finite number', *map(repr, words)])}, not {value!r}")
    return float(value)


def optional_number(name: str, value: Any) -> float | None:
    return None if value is None else number(name, value)


def count(name: str, value: Any, least: int = 1) -> int | None:
    if value is None:
        return None
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return min(int(value), 2**31)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def word(name: str, value: Any, aliases: Mapping[str, str] | None = None) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a string, not {value!r}")
    return (aliases or {}).get(value, value)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def is_sequence(value: Any) -> TypeGuard[Sequence[Any]]:
    return not isinstance(value, str | bytes | Mapping | Real | None) and np.ndim(value) == 1


def alpha(value: Any) -> Any:
    if is_sequence(value):
        return {"among": [number("alpha", each) for each in value]}
    return "auto" if _is_auto(value) else {"value": number("alpha", value, ("auto",))}


def is_zero(value: Any) -> bool:
    return isinstance(value, Real) and float(value) == 0


def formula(value: Any) -> str | None:
    return None if value is None else word("formula", value)


def _crosses(value: Any) -> list[list[str]]:
    def is_pair(each: Any) -> bool:
        return isinstance(each, tuple | list) and len(each) == 2

    if value is not None and not (isinstance(value, tuple | list) and all(map(is_pair, value))):
        raise ValueError(f"crosses must be a list of pairs of columns, such as [('region', 'plan')], not {value!r}")
    return [[str(left), str(right)] for left, right in value or []]


def columns(name: str, value: Any, names: list[Any] | None) -> list[str]:
    """Columns that are given by name or by position, as the engine names them."""
    if value is not None and not is_sequence(value):
        raise ValueError(f"{name} must be a list of columns, not {value!r}")

    def spelt(column: Any) -> str:
        if isinstance(column, bool | np.bool_) or not isinstance(column, Integral) or column in (names or []):
            return str(column)
        return str(names[int(column)]) if names and -len(names) <= int(column) < len(names) else f"x{column}"

    return [] if value is None else [spelt(column) for column in value]


def _references(value: Any, names: list[Any] | None) -> list[list[str]]:
    levels = _by_column("reference", value, "{'region': 'north'}", names)
    return [[column, _frames.level_name(level)] for column, level in levels]


def _by_column(name: str, value: Any, example: str, names: list[Any] | None) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"{name} must be a dict such as {example}, not {value!r}")
    return list(zip(columns(name, list(value or {}), names), (value or {}).values(), strict=True))


def monotone(value: Any, names: list[Any] | None) -> list[tuple[str, str]]:
    ways = _by_column("monotone", value, "{'age': 'increasing'}", names)
    return [(column, word("monotone", way)) for column, way in ways]


def _number_or_date(name: str, value: Any) -> float:
    """Text is read as the command line reads it. A date counts as days since 1970."""
    if not isinstance(value, str | datetime.date | np.datetime64):
        return number(name, value)
    read = _native.number_or_date(str(value))
    if read is None or not math.isfinite(read):
        raise ValueError(f"{name} must be a finite number or a date such as '2021-01-31', not {value!r}")
    return read


def special(value: Any, names: list[Any] | None) -> list[tuple[str, list[float]]]:
    def listed(codes: Any) -> list[float]:
        each = codes if is_sequence(codes) or isinstance(codes, set) else [codes]
        return [_number_or_date("a special code", code) for code in each]

    return [(column, listed(codes)) for column, codes in _by_column("special", value, "{'months': [999]}", names)]


def bands(value: Any, names: list[Any] | None) -> dict[str, Any] | None:
    def listed(column: str, breaks: Any) -> list[float]:
        if not is_sequence(breaks):
            raise ValueError(f"bands must give '{column}' a list of breaks, not {breaks!r}")
        return [_number_or_date("a break in bands", edge) for edge in breaks if edge not in (-math.inf, math.inf)]

    if isinstance(value, str) and not _is_auto(value):
        raise ValueError(f"bands must be 'auto', a whole number or a dict of breaks, not {value!r}")
    if not isinstance(value, Mapping):
        return None if value is None else {"most": None if _is_auto(value) else count("bands", value, least=2)}
    return {"breaks": [(column, listed(column, breaks)) for column, breaks in _by_column("bands", value, "", names)]}


def l1_groups(value: Any, names: list[Any] | None) -> Any:
    if value is None or (isinstance(value, str) and value == "terms"):
        return value
    if isinstance(value, Mapping):
        named = columns("l1_groups", list(value), names)
        if strangers := [name for name in named if names is not None and name not in map(str, names)]:
            raise ValueError(f"l1_groups names the column '{strangers[0]}', which X does not have")
        return {"named": list(zip(named, map(str, value.values()), strict=True))}
    is_nested = isinstance(value, list | tuple) and any(isinstance(each, list | tuple) for each in value)
    if is_nested or not is_sequence(value):
        raise ValueError(f"l1_groups must be 'terms', a label for each column, or a dict of labels, not {value!r}")
    labels = list(map(str, value.tolist() if isinstance(value, np.ndarray) else value))
    if names is not None and len(labels) != len(names):
        raise ValueError(f"l1_groups needs a label for each of the {len(names)} columns, and has {len(labels)}")
    return {"labels": labels} if names is None else {"named": list(zip(map(str, names), labels, strict=True))}


def classification_loss(ordinal: Any, otherwise: str = "cross_entropy") -> dict[str, Any]:
    if not (ordinal is None or isinstance(ordinal, bool | np.bool_) or (is_sequence(ordinal) and len(ordinal))):
        raise ValueError(f"ordinal must be True, False or the labels in order, not {ordinal!r}")
    return {"loss": "ordinal" if is_sequence(ordinal) or ordinal else otherwise}


def standard_errors(robust: Any) -> str:
    if isinstance(robust, str):
        return robust.upper() if robust.upper().startswith("HC") else robust
    if robust not in (None, False, True):
        raise ValueError(f"robust must be True, False, 'classical', 'overdispersed' or 'HC0' to 'HC3', not {robust!r}")
    return "HC0" if robust else "auto"


def threads(n_jobs: Any) -> int | None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs is None:
        return None
    return int(n_jobs) if int(n_jobs) > 0 else max(1, _native.all_threads() + 1 + int(n_jobs))


def memory_limit(value: Any) -> int | None:
    return None if value is None else _native.parse_size(str(value))


def seed(random_state: Any) -> int:
    if random_state is None or (isinstance(random_state, Integral) and 0 <= int(random_state) < 2**64):
        return int(random_state or 0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def class_weight(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {"given": [[_inputs.label(key), number("class_weight", weight)] for key, weight in value.items()]}
    if value is None or (isinstance(value, str) and value == "balanced"):
        return value or "uniform"
    raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {value!r}")


def clip(value: Any) -> Any:
    return "off" if value is None else "auto" if _is_auto(value) else {"value": number("clip", value, ("auto",))}


def regression_loss(estimator: Any) -> dict[str, Any]:
    loss = word("loss", estimator.loss, {"squared_error": "squared"})
    if loss not in LOSS_PARAMETERS:
        raise ValueError(f"loss must be one of {', '.join(LOSS_PARAMETERS)}, not {loss!r}")
    given = {
        "power": number("power", estimator.power),
        "scale": number("scale", estimator.scale),
        "theta": None if _is_auto(estimator.theta) else number("theta", estimator.theta, ("auto",)),
        "quantile": number("quantile", estimator.quantile),
    }
    for name, value in given.items():
        warn_if_idle(name, value != _LOSS_DEFAULTS[name] and name not in LOSS_PARAMETERS[loss], f"with the {loss} loss")
    return {"loss": loss, "clip": clip(estimator.clip), **given}


def warn_if_idle(name: str, is_idle: bool, reason: str) -> None:
    if is_idle:
        warnings.warn(f"{name} has no effect {reason}", UserWarning, stacklevel=6)


def options(estimator: Any, names: list[Any] | None) -> dict[str, Any]:
    """The settings that every estimator of tables has."""
    columns = {name: getattr(estimator, name, None) for name in ("offset_column", "exposure_column")}
    ordinal, link = getattr(estimator, "ordinal", None), getattr(estimator, "link", None)
    return {
        "crosses": _crosses(getattr(estimator, "crosses", None)),
        "hash_bits": count("hash_bits", getattr(estimator, "hash_bits", None)),
        "references": _references(estimator.reference, names),
        "link": None if link is None else word("link", link),
        "order": [_inputs.label(each) for each in ordinal] if is_sequence(ordinal) else [],
        "intervals": flag("intervals", getattr(estimator, "intervals", False)),
        "fit_intercept": flag("fit_intercept", estimator.fit_intercept),
        "tol": optional_number("tol", estimator.tol),
        "max_iter": count("max_iter", estimator.max_iter, least=0),
        "time_limit": optional_number("time_limit", estimator.time_limit),
        "threads": threads(estimator.n_jobs),
        "memory_limit": memory_limit(estimator.memory_limit),
        "seed": seed(estimator.random_state),
        "missing": word("missing", estimator.missing),
        "class_weight": class_weight(getattr(estimator, "class_weight", None)),
        **{name: None if column is None else str(column) for name, column in columns.items()},
    }


def shared(estimator: Any, options: dict[str, Any]) -> dict[str, Any]:
    """What the settings of every estimator of tables hold, beside their own."""
    return {"formula": formula(estimator.formula), "options": options}
