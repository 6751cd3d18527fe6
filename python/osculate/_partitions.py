"""Cuts Dask collections, and the arrays that go with them, into parts that hold the same rows."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask import delayed
from numpy.typing import NDArray

from . import _inputs

# How Dask names the tasks of a shuffle on one machine, each of which appends a partition's rows to files.
_APPENDS = "shuffle-partition-"


def _after(_: Any, result: Any) -> Any:
    return result


def _in_one_order(collection: Any) -> Any:
    """The collection, with each shuffle made to append in the order of its partitions and not as threads finish."""
    planned = collection if isinstance(collection, da.Array) else collection.optimize()
    graph = dict(planned.__dask_graph__())
    later = [key for key in graph if isinstance(key, tuple) and key[0].startswith(_APPENDS) and key[1] > 0]
    if not later:
        return collection
    graph |= {(name, index): (_after, (name, index - 1), graph[name, index]) for name, index in later}
    if isinstance(planned, da.Array):
        return da.Array(graph, planned.name, planned.chunks, meta=planned._meta)
    from dask.dataframe import from_graph

    return from_graph(graph, planned._meta, planned.divisions, planned.__dask_keys__(), "in-one-order")


def in_step(values: Sequence[Any]) -> Sequence[Any]:
    """Frames that are computed together share a shuffle, but `to_dask_array` gives each array one of its own."""
    lazy = [each for each in values if _inputs.is_dask(each)]
    if len(lazy) < 2 or not any(isinstance(each, da.Array) for each in lazy):
        return values
    return [_in_one_order(each) if _inputs.is_dask(each) else each for each in values]


def persist_together(*values: Any) -> list[Any]:
    """Computes the collections among `values` at once. Computed apart, shuffled rows come in different orders."""
    found = list(in_step(values))
    arrays = [at for at, each in enumerate(found) if isinstance(each, da.Array)]
    frames = [at for at, each in enumerate(found) if _inputs.is_dask(each) and at not in arrays]
    # Dask plans frames as one only if there is no array among them.
    for places in (frames, arrays):
        for at, persisted in zip(places, dask.persist(*(found[at] for at in places)), strict=True):
            found[at] = persisted
    return found


def parts_of(collection: Any, alone: bool = True) -> list[Any]:
    """Only a collection that is computed `alone` may be optimised, which parts it from the tasks that it shares."""
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk({1: -1}) if collection.ndim > 1 and collection.numblocks[1] > 1 else collection
        return list(whole_rows.to_delayed(optimize_graph=alone).ravel())
    return list(collection.to_delayed(optimize_graph=alone))


def _rows(part: Any) -> int:
    return int(part.shape[0])


def lengths_of(collection: Any, parts: Sequence[Any]) -> list[int]:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return list(dask.compute(*map(delayed(_rows), parts)))


def _join(pieces: Sequence[tuple[Any, int, int]]) -> NDArray[Any]:
    return np.concatenate([np.asarray(part)[start:stop] for part, start, stop in pieces])


def cut_like(values: Any, lengths: Sequence[int], name: str, alone: bool = True) -> list[Any]:
    """Pieces of `values` with the given lengths, however it is cut now."""
    if values is None or np.isscalar(values):
        return [values] * len(lengths)
    if not _inputs.is_dask(values) and hasattr(values, "iloc") and len(values) == sum(lengths):
        edges = np.cumsum([0, *lengths])
        return [delayed(values.iloc[start:stop], traverse=False) for start, stop in itertools.pairwise(edges)]
    if not _inputs.is_dask(values):
        values = da.from_array(np.asarray(values), chunks=max([*lengths, 1]))
    parts = parts_of(values, alone)
    own = lengths_of(values, parts)
    if sum(own) != sum(lengths):
        raise ValueError(f"inconsistent lengths: X has {sum(lengths)} rows and {name} {sum(own)}")
    if own == list(lengths):
        return parts
    own_edges, edges = np.cumsum([0, *own]), np.cumsum([0, *lengths])

    def piece(start: int, stop: int) -> Any:
        first = min(int(np.searchsorted(own_edges, start, side="right")) - 1, len(parts) - 1)
        overlapping = range(first, max(first + 1, int(np.searchsorted(own_edges, stop))))
        return delayed(_join)([(parts[at], max(start - own_edges[at], 0), stop - own_edges[at]) for at in overlapping])

    return [piece(edges[at], edges[at + 1]) for at in range(len(lengths))]


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind == "i" and bool((np.diff(index) == 1).all())


def _aligned(X: Any, values: Any, name: str) -> Any:
    """A part of a column, in the order of the rows of X where their indexes tell it."""
    if not (hasattr(X, "iloc") and hasattr(values, "iloc")) or X.index.equals(values.index):
        return values
    labelled = [each.index for each in (X, values) if not _counts_rows(each.index)]
    # An index that counts the rows may have been reset, or may be what the other's numbers refer to.
    if len(labelled) < 2 and all(index.dtype.kind not in "iu" for index in labelled):
        return values
    if len(labelled) == 2 and X.index.is_unique and values.index.is_unique and X.index.isin(values.index).all():
        return values.loc[X.index]
    raise ValueError(
        f"the index of {name} is not that of X, so their rows may not match: take both from one frame, "
        f"or pass {name} as an array to match them by position"
    )


class Partitions:
    """The parts of X, each with its share of other columns. Workers keep them for as long as this object lives."""

    def __init__(self, X: Any, columns: Mapping[str, Any]) -> None:
        self._persisted = persist_together(X, *columns.values())
        X, *others = self._persisted
        parts = parts_of(X)
        self.lengths = lengths_of(X, parts)
        cut = {name: cut_like(values, self.lengths, name) for name, values in zip(columns, others, strict=True)}
        for name, values in zip(columns, others, strict=True):
            if hasattr(X, "index") and hasattr(values, "index") and hasattr(values, "shape"):
                cut[name] = [delayed(_aligned)(part, own, name) for part, own in zip(parts, cut[name], strict=True)]
        self.parts = [{"X": part} | {name: cut[name][at] for name in cut} for at, part in enumerate(parts)]
