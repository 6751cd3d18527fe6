"""Fits and predicts on Dask collections. Workers keep their shards and run the engine's passes on them."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask import delayed
from numpy.typing import NDArray

from . import _frames
from ._batches import Reader
from ._inputs import is_dask
from ._native import Shard
from ._partitions import Partitions, cut_like, in_step, lengths_of, parts_of
from ._schema import Schema, digest

# Answers that one task adds up.
_FAN_IN = 8
# A request says which pass it is in its first few bytes.
_HEAD = 64


def _digest(X: Any) -> dict[str, list[str]]:
    return digest(_frames.columns(X, None))


def _survey(read: Reader, part: Mapping[str, Any], request: bytes, index: int) -> bytes:
    try:
        return Shard.survey(read(**part), request, index)
    except ValueError as error:
        # Its rows are counted within the partition.
        raise ValueError(f"{error} (in partition {index})") from None


def _encode(read: Reader, part: Mapping[str, Any], encoder: bytes, index: int) -> Shard:
    return Shard.encode(read(**part), encoder, index)


def _answer(shard: Shard, request: bytes, threads: int) -> bytes:
    return shard.answer(request, threads)


def _combine(head: bytes, answers: Sequence[bytes]) -> bytes:
    return reduce(lambda left, right: Shard.combine(head, left, right), answers)


class Workers:
    """The cluster as the engine sees it. Shards keep their recipes, so Dask rebuilds those of a lost worker."""

    def __init__(self, X: Any, columns: Mapping[str, Any], read: Reader, threads: int | None) -> None:
        self._raw: Partitions | None = Partitions(X, columns)
        self._reader = read
        self._read = delayed(read, traverse=False)
        self._shards: Sequence[Any] = []
        self._threads = threads or 1

    def decide(self) -> Schema:
        """Settles how every part of a frame is to be read, by what all of them hold."""
        digests = dask.compute(*(delayed(_digest)(part["X"]) for part in (self._raw.parts if self._raw else [])))
        schema = self._reader.schema.decide_from(digests)
        self._read = delayed(replace(self._reader, schema=schema), traverse=False)
        return schema

    def _on_raw_parts(self, task: Callable[..., Any], message: bytes) -> list[Any]:
        shared = delayed(message, traverse=False)
        parts = self._raw.parts if self._raw else []
        return [delayed(task)(self._read, part, shared, index) for index, part in enumerate(parts)]

    def encode(self, encoder: bytes, is_last: bool) -> None:
        self._shards = dask.persist(*self._on_raw_parts(_encode, encoder))
        if is_last:
            self._raw = None

    def ask(self, request: bytes) -> bytes:
        shared, head = delayed(request, traverse=False), request[:_HEAD]
        if Shard.is_survey(head):
            answers = self._on_raw_parts(_survey, request)
        else:
            answers = [delayed(_answer)(shard, shared, self._threads) for shard in self._shards]
        while len(answers) > _FAN_IN:
            answers = [delayed(_combine)(head, answers[at : at + _FAN_IN]) for at in range(0, len(answers), _FAN_IN)]
        return _combine(head, dask.compute(*answers, optimize_graph=False))


def for_workers(estimator: Any) -> Any:
    """A copy of the estimator as it stands now. Workers are parallel already, so it takes one thread unless told."""
    frozen = copy.deepcopy(estimator)
    frozen.n_jobs = frozen.n_jobs or 1
    return frozen


def _call(function: Callable[..., Any], estimator: Any, part: Mapping[str, Any]) -> Any:
    return function(estimator, **part)


def compute_by_part(function: Callable[..., Any], estimator: Any, X: Any, columns: Mapping[str, Any]) -> list[Any]:
    """`function(estimator, X, **columns)` for each part that has rows, computed where the part is."""
    partitions = Partitions(X, columns)
    shared = [delayed(each, traverse=False) for each in (function, for_workers(estimator))]
    parts = [part for part, rows in zip(partitions.parts, partitions.lengths, strict=True) if rows]
    # If there are no rows at all, one empty part raises the usual error.
    return list(dask.compute(*(delayed(_call)(*shared, part) for part in parts or partitions.parts[:1])))


def _predict(estimator: Any, what: str, X: Any, offset: Any) -> NDArray[Any]:
    return estimator._predict(what, X, offset, least_rows=0)


def predict_lazily(estimator: Any, what: str, X: Any, offset: Any) -> Any:
    """A Dask array, cut like X, of what the estimator predicts as it stands now."""
    X, offset = in_step((X, offset))
    alone = not is_dask(offset)
    parts, empty = parts_of(X, alone), estimator._shaped(what, np.empty(0))
    known = offset is not None or (isinstance(X, da.Array) and not np.isnan(X.shape[0]))
    lengths: list[Any] = lengths_of(X, parts) if known else [np.nan] * len(parts)
    shared = delayed(for_workers(estimator), traverse=False)
    blocks = [
        da.from_delayed(delayed(_predict)(shared, what, part, offsets), (rows, *empty.shape[1:]), meta=empty)
        for part, offsets, rows in zip(parts, cut_like(offset, lengths, "offset", alone), lengths, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
