"""What every estimator of tables does: fit through the engine, keep the result, predict and save."""

import inspect
import json
import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from . import _frames, _inputs, _keys, _memory, _native, _settings
from ._batches import Reader, by_part, computed
from ._export import Exported
from ._judging import Judged, score
from ._report import Summary, announce, print_step
from ._schema import Schema
from ._structure import Structure

Fitted = TypeVar("Fitted", bound="TableEstimator")

# The attribute of a model file that holds what only Python needs.
PYTHON = "python"
# The columns that a warning names.
_NAMED = 10


def plain_parameters(estimator: Any) -> dict[str, Any]:
    """The parameters that JSON can hold, with a dict as its pairs."""

    def plain(value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    def is_plain(value: Any) -> bool:
        return plain(value) is None or isinstance(plain(value), bool | int | float | str)

    found = {}
    for name, value in estimator.get_params(deep=False).items():
        if name in _settings.OF_COLUMNS:
            continue
        if isinstance(value, dict) and all(map(is_plain, value)):
            found[name] = [[plain(key), plain(weight)] for key, weight in value.items()]
        elif name in _settings.SEQUENCES and _settings.is_sequence(value) and all(map(is_plain, value)):
            found[name] = list(map(plain, value))
        elif is_plain(value):
            found[name] = plain(value)
    return found


class Posed(NamedTuple):
    """A fit as the engine takes it."""

    settings: str
    data: Any
    # What the codes of a classifier's target stand for.
    labels: NDArray[Any] | None
    names: list[Any] | None
    # As the parameters give it, and once the cells have decided the rest.
    given: Schema
    schema: Schema


class TableEstimator(Exported, Judged, BaseEstimator):
    _kind: ClassVar[str]
    _coefficients: ClassVar[str] = "coef_"
    _takes_several_targets: ClassVar[bool] = False

    # Only a model that was loaded has one, and so do its clones.
    _structure: Structure | None = None
    # What `fit` was given beside X and y, for a summary. It is not copied, and never pickled.
    _sides: Mapping[str, Any] = MappingProxyType({})
    _order_mark: int | None = None
    # Its y, on the same terms, so that marginal effects need only X.
    _y: Any = None

    formula: str | None
    categorical_features: Sequence[Any] | None
    text_features: Sequence[Any] | None
    special: Mapping[Any, Sequence[float]] | None
    missing: str
    n_jobs: int | None
    verbose: int

    def _engine_settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def _fills_by_default(self) -> bool:
        return self._kind == "additive" or getattr(self, "kernel", None) == "auto"

    def _given_centers(self) -> Any:
        return None

    def _target(self, X: Any, y: Any) -> Any:
        """y, or else the column that a formula names before its `~`. Survival times that are durations become days."""
        target = self._named_target(X, y)
        return _inputs.in_days(target) if getattr(self, "loss", None) == "cox" else target

    def _named_target(self, X: Any, y: Any) -> Any:
        name, found = self._formula_target()[0], self._target_columns(X)
        if y is not None and not (found and self._is_derived()):
            return y
        if name is None:
            raise ValueError("this estimator requires y to be passed, but the target y is None")
        if not found:
            raise ValueError(f"the formula predicts '{name}', but X has no such column and y is None")
        if y is not None and _inputs.order_mark(y) != _inputs.order_mark(X[found[0]]):
            warnings.warn(f"y is not used, as the formula derives the target from '{name}' in X", UserWarning, 4)
        return X[found[0]]

    def _target_columns(self, X: Any) -> list[Any]:
        """Those of X that have the name before a formula's `~`."""
        name = self._formula_target()[0]
        return [column for column in _inputs.column_names(X) or [] if str(column) == name]

    def _formula_target(self) -> tuple[str | None, bool]:
        """The first column before a formula's `~`, and whether the target is derived from it."""
        formula = _settings.formula(self.formula)
        return (None, False) if formula is None else _native.formula_target(formula)

    def _is_derived(self) -> bool:
        return self._formula_target()[1]

    def _reader(self, y: Any, schema: Schema) -> Reader:
        targets = _inputs.target_names(y) if self._takes_several_targets else None
        return Reader(is_classifier(self), targets, schema, is_derived=self._is_derived())

    def _training_reader(self, X: Any, y: Any, options: dict[str, Any]) -> Reader:
        """Also adds to the options the columns that parameters give a kind."""
        names = _inputs.column_names(X)
        options["categorical"] = _settings.columns("categorical_features", self.categorical_features, names)
        options["special"] = _settings.special(self.special, names)
        options["text"] = _settings.columns("text_features", self.text_features, names)
        _frames.check_ordered(X, getattr(self, "monotone", None), self.formula)
        typed = [] if _inputs.is_dask(X) else _frames.categorical_names(X)
        if names and (formula := _settings.formula(self.formula)):
            sides = options["offset_column"], options["exposure_column"]
            typed += [name for name in _native.formula_levels(formula, list(map(str, names))) if name not in sides]
        roles = dict.fromkeys(typed, "category") | (self._structure.roles if self._structure else {})
        return self._reader(y, Schema.of_options(options, roles, has_formula=self.formula is not None))

    def _workers(self, X: Any, columns: dict[str, Any], reader: Reader) -> Any:
        from ._dask import Workers

        return Workers(X, columns, replace(reader, least_rows=0), _settings.threads(self.n_jobs))

    def _with_columns(self, settings: dict[str, Any], names: list[Any] | None) -> dict[str, Any]:
        """The settings, once it is known whether the columns have names."""
        return settings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "fill" or (self.missing == "auto" and self._fills_by_default())
        return tags

    def __sklearn_clone__(self: Fitted) -> Fitted:
        copy: Fitted = super().__sklearn_clone__()
        if self._structure is not None:
            copy._structure = self._structure
        return copy

    def __getstate__(self) -> dict[str, Any]:
        of_the_data = "_sides", "_order_mark", "_y"
        return {name: value for name, value in super().__getstate__().items() if name not in of_the_data}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release lacks the parameters that came later, and `order_`."""
        defaults = {name: each.default for name, each in inspect.signature(type(self)).parameters.items()}
        known = {name: value for name, value in defaults.items() if value is not inspect.Parameter.empty}
        is_unsorted = "thresholds_" in state and "order_" not in state
        super().__setstate__(known | state | (_in_sorted_order(state["classes_"]) if is_unsorted else {}))

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def fit(
        self: Fitted,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> Fitted:
        """Fits the model to an array, a sparse matrix, a data frame or a Dask collection.

        A weight of 2 is the same as the row twice. An `offset` is added to the score, and is needed again to predict.
        `y` may be left out if a formula names a column of `X` before its `~`. Wherever the fit holds rows out to
        make a choice, it keeps whole the rows that share a value of `groups`, and takes the latest by `times`.

        For the cox loss, `y` is the time, and `event` is true where it ended in an event and false where it was
        censored. Each level of `strata` has a baseline hazard of its own.
        """
        columns = {"y": self._target(X, y), "sample_weight": sample_weight, "offset": offset}
        columns |= {"groups": groups, "times": times} | _keys.follow_up(event, strata)
        is_warm = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        self._fit(X, columns, self._current() if is_warm else None)
        return self

    def _fit(self, X: Any, columns: dict[str, Any], earlier: _native.Model | None) -> None:
        """`earlier` is a model to start from, or to cut into bands."""
        started = time.perf_counter()
        y, settings = columns["y"], self._engine_settings()
        described, data, labels, names, given, schema = self._posed(settings, X, columns)
        progress = print_step if self.verbose else None, time.perf_counter() - started
        model, text = _native.fit(self._kind, described, data, self._given_centers(), earlier, progress)
        schema.record_in(model)
        report = json.loads(text)
        schema.add_remarks(given, report)
        ending = {"report_": announce(report), "n_iter_": len(report["history"])}
        if report["path"]:
            tried = {name: np.array(report["path"][name]) for name in ("alphas", "scores", "coefficients")}
            ending["path_"] = Bunch(**tried, method=report["path"]["method"])
        if report["diagnostics"]:
            ending["diagnostics_"] = Bunch(**report["diagnostics"])
        if (rows := report["clipped_rows"]) is not None:
            level = settings["clip"]["value"] if isinstance(settings["clip"], dict) else None
            ending["diagnostics_"] = Bunch(clip=level, n_clipped=len(rows), clipped_rows=np.array(rows, dtype=np.intp))
        if hasattr(self, "summary"):
            ending["_sides"] = {name: values for name, values in columns.items() if name != "y" and values is not None}
            ending["_order_mark"] = _inputs.order_mark(y) if ending["_sides"] else None
            ending["_y"] = y if self._kind == "linear" else None
        self._adopt(model, labels, names, ending)

    def _posed(self, settings: dict[str, Any], X: Any, columns: dict[str, Any]) -> Posed:
        options, y = _settings.options(self, _inputs.column_names(X)), columns["y"]
        if self._structure is not None:
            X, kept = self._structure.apply(X)
            options |= kept
        names = _inputs.column_names(X)
        reader = self._training_reader(X, y, options)
        if settings.get("loss") == "ordinal" and not options["order"] and not reader.is_derived:
            options["order"] = [_inputs.label(each) for each in _frames.declared_order(y)]
        if _inputs.is_dask(X):
            data = self._workers(X, columns, reader)
            schema = data.decide() if names and any(kind.kind in "OU" for kind in X.dtypes) else reader.schema
            labels = np.empty(0, _inputs.label_type(y))
        else:
            options["memory_limit"] = _memory.left_for_engine(options["memory_limit"], X, y)
            data, labels = reader.with_labels(X, **computed(columns))
            data, schema = reader.decided(data)
        described = json.dumps(self._with_columns(settings, names) | _settings.shared(self, options))
        return Posed(described, data, None if reader.is_derived else labels, names, reader.schema, schema)

    def _adopt(
        self, model: _native.Model, labels: NDArray[Any] | None, names: list[Any] | None, more: dict[str, Any]
    ) -> None:
        """Replaces everything that was fitted at once, so that a failure leaves no mixture of old and new."""
        about = json.loads(model.describe())
        coefficients, intercepts = model.coefficients()
        fitted: dict[str, Any] = {"_model": model, **more}
        if alpha := json.loads(model.settings()).get("alpha"):
            fitted["alpha_"] = np.array(about["target_alphas"]) if about["target_alphas"] else alpha["value"]
        if about["theta"] or about["target_thetas"]:
            fitted["theta_"] = about["theta"] or np.array(about["target_thetas"])
        if about["thresholds"]:
            fitted["thresholds_"] = np.array(about["thresholds"])
        fitted["n_features_in_"] = about["matrix_width"] if names is None else len(names)
        if names is not None and all(isinstance(name, str) for name in names):
            fitted["feature_names_in_"] = np.array(names, dtype=object)
        if about["classes"]:
            fitted["classes_"] = _classes(about["classes"], labels)
            if about["thresholds"]:
                fitted |= _in_sorted_order(fitted["classes_"])
            fitted |= {self._coefficients: coefficients.reshape(len(intercepts), -1), "intercept_": intercepts}
            if "path_" in fitted and fitted["path_"].coefficients.size:
                path = fitted["path_"]
                path.coefficients = path.coefficients.reshape(len(path.alphas), len(intercepts), -1)
        elif len(intercepts) > 1:
            fitted |= {self._coefficients: coefficients.reshape(len(intercepts), -1), "intercept_": intercepts}
        else:
            fitted |= {self._coefficients: coefficients, "intercept_": intercepts[0]}
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        for name, value in fitted.items():
            setattr(self, name, value)

    def _current(self) -> _native.Model:
        """A copy of the model with the coefficients as they stand."""
        edits = self._edits()
        return self._model.edited(*edits)

    def _edits(self) -> tuple[NDArray[np.float64], NDArray[np.float64], int | None]:
        """The coefficients and intercepts as they stand, not copied, and the threads."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        coefficients = np.ascontiguousarray(getattr(self, self._coefficients), dtype=np.float64)
        intercepts = np.ascontiguousarray(self.intercept_, dtype=np.float64).reshape(-1)
        if coefficients.ndim > 1 and len(coefficients) != len(intercepts):
            shapes = f"{coefficients.shape} and {intercepts.shape}"
            raise ValueError(f"{self._coefficients} needs a row for each intercept, but their shapes are {shapes}")
        return coefficients.reshape(-1), intercepts, _settings.threads(self.n_jobs)

    def _schema(self) -> Schema:
        return Schema.of_model(self._model, list(getattr(self, "feature_names_in_", [])))

    def _table(self, X: Any, least_rows: int = 1) -> Any:
        """Rows on this machine, as the fitted model reads them."""
        table, _ = _inputs.table(X, self._schema(), least_rows)
        self._check_width(table)
        return table

    def _check_width(self, table: Any) -> None:
        """A frame's columns are found by name; a matrix must have the width that was fitted."""
        if isinstance(table, tuple) and table[-1] != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {table[-1]} features, but {expected}")
        if isinstance(table, tuple) and hasattr(self, "feature_names_in_"):
            message = f"X does not have valid feature names, but {type(self).__name__} was fitted with feature names"
            warnings.warn(message, UserWarning, stacklevel=5)

    def _batch(self, X: Any, y: Any, sample_weight: Any, offset: Any, **keys: Any) -> tuple[Any, ...]:
        """Rows on this machine, as the fitted model reads them."""
        data = self._reader(y, self._schema())(X, y, sample_weight, offset, **keys)
        self._check_width(data[0])
        return data

    def _predict(self, what: str, X: Any, offset: Any, least_rows: int = 1) -> Any:
        edits = self._edits()
        if _inputs.is_dask(X):
            from ._dask import predict_lazily

            return predict_lazily(self, what, X, offset)
        table = self._table(X, least_rows)
        values, strangers = self._model.predict(what, table, _inputs.numbers(offset, "offset"), edits)
        self._warn_of_strangers(*strangers)
        return self._shaped(what, values)

    def _joined(self, parts: Sequence[tuple[NDArray[np.float64], Any]]) -> NDArray[np.float64]:
        """The values of all the parts of some rows, each of which comes with its strangers."""
        self._warn_of_strangers(*([entry for _, found in parts for entry in found[at]] for at in (0, 1)))
        return np.concatenate([values for values, _ in parts])

    @staticmethod
    def _warn_of_strangers(unseen: Sequence[Any], far: Sequence[Any]) -> None:
        """Each entry has a column, one such cell, and how many rows had one."""
        meanings = (
            "categories unseen in training have no effect of their own",
            "cells far outside the range of training may be predicted badly",
        )
        for entries, meaning in zip((unseen, far), meanings, strict=True):
            found = [f"column '{name}': {rows} rows, such as '{cell}'" for name, cell, rows in entries]
            if found:
                more = f"; and {len(found) - _NAMED} more" if len(found) > _NAMED else ""
                warnings.warn(f"{meaning} ({'; '.join(found[:_NAMED])}{more})", UserWarning, stacklevel=4)

    def _shaped(self, what: str, values: NDArray[np.float64]) -> NDArray[Any]:
        if what == "class":
            return (self.order_ if hasattr(self, "order_") else self.classes_)[values.astype(np.intp)]
        if what in ("mean", "score"):
            return values if np.size(self.intercept_) == 1 else values.reshape(-1, np.size(self.intercept_))
        table = values.reshape(-1, len(self.classes_))
        return table[:, np.argsort(self.order_)] if hasattr(self, "order_") else table

    def marginal_effects(
        self,
        X: Any,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        summary: Summary | None = None,
    ) -> Summary:
        """The mean slope of the prediction in each number, and its mean change for each level, over the rows of X.

        A classifier's are of the chance of the last of two classes, or of each of more. A linear model has errors if X
        is that of the fit. For other rows or robust errors, pass the `summary` to take them from.
        """
        model = self._current()
        if _inputs.is_dask(X):
            raise ValueError("marginal effects need the rows on this machine: compute X, or a sample of it, first")
        if not isinstance(summary, Summary | None):
            raise TypeError(f"summary must be what the method of that name returns, not {type(summary).__name__}")
        sides = _inputs.numbers(offset, "offset"), _inputs.numbers(sample_weight, "sample_weight")
        summary = summary or self._summary_on(X)
        return Summary(*model.marginal_effects(self._table(X), *sides, summary._for_engine() if summary else None))

    def _summary_on(self, X: Any) -> Summary | None:
        """The summary, if it needs the rows of the fit and these are they."""
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file, which `osculate.load`, the command line and the Rust library all read."""
        model = self._current()
        label_type = self.classes_.dtype.str if is_classifier(self) else None
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        model.set_attribute(
            PYTHON, json.dumps({"parameters": plain_parameters(self), "labels": label_type, "names": names})
        )
        _native.save_bytes(path, model.to_bytes())


def _in_sorted_order(order: NDArray[Any]) -> dict[str, Any]:
    """scikit-learn's scorers take `classes_` to be sorted, so an ordinal model has its order beside them."""
    return {"order_": order, "classes_": np.sort(order)}


def _classes(found: list[dict[str, Any]], labels: NDArray[Any] | None) -> NDArray[Any]:
    """The engine's classes as the user's own labels, or at least in their type. Those of a formula have neither."""
    values = [value for label in found for value in label.values()]
    if labels is None:
        return np.array(values)
    if not len(labels):
        return np.array(values, dtype=object if labels.dtype.kind == "O" else None).astype(labels.dtype.type)
    positions = {str(_inputs.label(label)): position for position, label in enumerate(labels)}
    return labels[[positions[str(label)] for label in found]]


class Classifier(ClassifierMixin, TableEstimator):
    ordinal: bool | Sequence[Any]

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> NDArray[np.float64]:
        """The score of the last of two classes, or a score for each of more.

        Those of an ordinal model are the logarithms of the probabilities, or the log-odds if there are two classes.
        """
        if not hasattr(self, "order_"):
            return self._predict("score", X, offset)
        logarithms = self.predict_log_proba(X, offset)
        return logarithms[:, 1] - logarithms[:, 0] if len(self.classes_) == 2 else logarithms

    def predict_score(self, X: Any, offset: ArrayLike | None = None) -> NDArray[np.float64]:
        """The sum of the model's terms. For an ordinal model it is the one score that `thresholds_` cut."""
        return self._predict("score", X, offset)

    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """The most likely class of each row, unless `set_threshold` has moved the cut."""
        return self._predict("class", X, offset)

    def set_threshold(self: Fitted, threshold: float | None) -> Fitted:
        """Predicts the last of two classes above this probability, until the next fit. It is saved and exported."""
        check_is_fitted(self)
        self._model = self._model.with_threshold(_settings.optional_number("threshold", threshold))
        return self

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> NDArray[np.float64]:
        """The probability of each of `classes_`."""
        return self._predict("probability", X, offset)

    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> NDArray[np.float64]:
        """Their logarithms, which stay finite however sure the model is."""
        return self._predict("log_probability", X, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy."""
        if self._is_derived():
            return score(self, X, y, sample_weight=sample_weight, offset=offset)
        y = self._target(X, y)
        parts = by_part(Classifier._tally, self, X, y=y, sample_weight=sample_weight, offset=offset)
        correct, total = np.sum(parts, axis=0)
        if total == 0:
            raise ValueError("the weights are all zero, so there is nothing to score")
        return float(correct / total)

    def _tally(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[float, float]:
        """The weight of the rows that are predicted rightly, and that of all."""
        predicted = self.predict(X, offset)
        total = len(predicted) if sample_weight is None else float(np.sum(np.asarray(sample_weight)))
        return (accuracy_score(y, predicted, normalize=False, sample_weight=sample_weight) if total else 0), total


class Regressor(RegressorMixin, TableEstimator):
    @property
    def penalty(self) -> str | None:
        """The penalty as scikit-learn names it, by which `SelectFromModel` knows to keep all that is not 0."""
        if np.array_equal(getattr(self, "alpha", "auto"), 0):
            return None
        return {0: "l2", 1: "l1"}.get(getattr(self, "l1_ratio", 0), "elasticnet")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = getattr(self, "loss", None) in _settings.POSITIVE_LOSSES
        # scikit-learn takes this tag to promise several targets of either sign.
        tags.target_tags.multi_output = self._takes_several_targets and not tags.target_tags.positive_only
        return tags

    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[np.float64]:
        """The mean of each row, times its exposure if the model has one.

        Under a formula such as `log(y) ~ x` it is on that scale. For the cox loss it is the relative hazard.
        """
        return self._predict("mean", X, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        strata: Any = None,
    ) -> float:
        """The share of deviance explained, which for the squared loss is R^2. With several targets, it is the mean.

        For the cox loss it is the concordance index.
        """
        return score(self, X, y, sample_weight=sample_weight, offset=offset, **_keys.follow_up(event, strata))


class NamedCoefficients(TableEstimator):
    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each column of `coef_`, such as `Region[R11]`."""
        check_is_fitted(self)
        return np.array(self._model.coefficient_names(), dtype=object)
