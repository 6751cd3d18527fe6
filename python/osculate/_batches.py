"""Rows as the engine takes them, whether they are on this machine or in a Dask collection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _keys
from ._schema import Schema


@dataclass(frozen=True)
class Reader:
    """Makes a batch: the table, its target, weights, offsets and keys."""

    classifies: bool
    # If there are several targets.
    target_names: list[str] | None = None
    schema: Schema = field(default_factory=Schema)
    least_rows: int = 1
    # Whether a formula derives the target from y, which may then be of any type.
    is_derived: bool = False

    def with_labels(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **keys: Any
    ) -> tuple[tuple[Any, ...], NDArray[Any]]:
        """The batch, and the labels that a classifier's codes stand for."""
        table, _ = _inputs.table(X, self.schema, self.least_rows)
        target: Any
        labels = np.empty(0)
        if (timed := _inputs.events_and_times(y)) is not None:
            if keys.get("event") is not None:
                raise ValueError("the events are given twice: in y, and as event")
            keys["event"], y = timed[0], _inputs.in_days(timed[1])
        if _inputs.vector(y).dtype.kind in "OUS" if self.is_derived else self.classifies:
            target, labels = _inputs.classes(y)
        elif self.target_names:
            target = _inputs.several_targets(y), self.target_names
        else:
            target = _inputs.numbers(_inputs.vector(y), "y")
        if np.isscalar(sample_weight):
            sample_weight = np.full(_inputs.shape_of(y)[0], sample_weight)
        sides = _inputs.numbers(sample_weight, "sample_weight"), _inputs.numbers(offset, "offset")
        return (table, target, *sides, _keys.columns(keys)), labels

    def decided(self, batch: tuple[Any, ...]) -> tuple[tuple[Any, ...], Schema]:
        """A batch of training rows with the numbers and dates in its text parsed, and the schema that says which."""
        if not isinstance(batch[0], list):
            return batch, self.schema
        table, schema = self.schema.decide(batch[0])
        return (table, *batch[1:]), schema

    def __call__(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **keys: Any) -> tuple[Any, ...]:
        return self.with_labels(X, y, sample_weight, offset, **keys)[0]


def computed(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns on this machine, with the rows of any Dask collections among them in one order."""
    values = list(columns.values())
    if sum(map(_inputs.is_dask, values)) > 1:
        from ._partitions import persist_together

        values = persist_together(*values)
    return {name: _inputs.local(each) for name, each in zip(columns, values, strict=True)}


def by_part(function: Callable[..., Any], estimator: Any, X: Any, **columns: Any) -> list[Any]:
    """`function(estimator, X, **columns)` for each part of a Dask collection, on its worker, or else once."""
    if not _inputs.is_dask(X):
        return [function(estimator, X, **computed(columns))]
    from ._dask import compute_by_part

    return compute_by_part(function, estimator, X, columns)
