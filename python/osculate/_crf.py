"""A linear-chain conditional random field that takes what sklearn-crfsuite takes."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native, _settings
from ._report import announce, print_step


def _pairs(X: Iterable[Any], y: Iterable[Iterable[str]]) -> Iterator[tuple[Any, list[str]]]:
    for number, (tokens, labels) in enumerate(zip_longest(X, y)):
        if tokens is None or labels is None:
            raise ValueError(f"sequence {number}: it is missing from {'X' if tokens is None else 'y'}")
        yield tokens, list(labels)


def _text(label: str | bytes) -> str:
    return label.decode() if isinstance(label, bytes) else label


class ChainCRF(BaseEstimator):
    """Tags sequences. It minimises the summed negative log-likelihood + c1 |w|_1 + c2 |w|^2.

    A sequence is a list of tokens, and a token is a list of strings or a dict whose values are strings, booleans,
    numbers, lists of strings or more dicts. Labels are strings. Unless `all_possible_states` or
    `all_possible_transitions` is set, only the pairs seen in training have weights. Bytes count as UTF-8 strings.

    `min_freq` drops the features whose values sum to less than it. `algorithm` and `max_iterations` (for `max_iter`)
    are there for programs written for sklearn-crfsuite, where None also stands for a default.
    """

    algorithm: str | None = None
    max_iterations: int | None = None
    min_freq: float | None = None
    time_limit: float | None = None

    def __init__(
        self,
        *,
        c1: float | None = 0.0,
        c2: float | None = 1.0,
        all_possible_states: bool | None = False,
        all_possible_transitions: bool | None = False,
        tol: float | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
        min_freq: float | None = None,
        algorithm: str | None = None,
        max_iterations: int | None = None,
    ) -> None:
        _settings.keep_parameters(locals())

    def fit(self, X: Iterable[Any], y: Iterable[Iterable[str]], sample_weight: ArrayLike | None = None) -> "ChainCRF":
        """Fits the model to sequences and their labels, which may be generators. Each sequence may have a weight."""
        if self.algorithm not in (None, "lbfgs", "l2sgd"):
            raise ValueError(f"algorithm must be 'lbfgs' or 'l2sgd', which fit the same model, not {self.algorithm!r}")
        if self.max_iter is not None and self.max_iterations is not None:
            raise ValueError("give max_iter or max_iterations, not both")
        limit = "max_iter" if self.max_iterations is None else "max_iterations"
        every = {name: getattr(self, name) for name in ("all_possible_states", "all_possible_transitions")}
        settings = {
            "c1": _settings.optional_number("c1", self.c1) or 0.0,
            "c2": 1.0 if self.c2 is None else _settings.number("c2", self.c2),
            **{name: value is not None and _settings.flag(name, value) for name, value in every.items()},
            "min_freq": _settings.optional_number("min_freq", self.min_freq),
            "tol": _settings.optional_number("tol", self.tol),
            "max_iter": _settings.count(limit, getattr(self, limit), least=0),
            "time_limit": _settings.optional_number("time_limit", self.time_limit),
            "threads": _settings.threads(self.n_jobs),
            "memory_limit": _settings.memory_limit(self.memory_limit),
        }
        weights, on_step = _inputs.numbers(sample_weight, "sample_weight"), print_step if self.verbose else None
        listed = None if weights is None else weights.tolist()
        model, text = _native.Crf.fit(json.dumps(settings), _pairs(X, y), listed, on_step)
        self.report_ = announce(json.loads(text))
        self._model, self.classes_, self.n_iter_ = model, model.labels(), self.report_.newton_steps
        return self

    @classmethod
    def _from_bytes(cls, data: bytes) -> "ChainCRF":
        model = _native.Crf(data)
        settings = json.loads(model.settings())
        estimator = cls(**{name: value for name, value in settings.items() if name not in ("threads", "memory_limit")})
        estimator._model, estimator.classes_ = model, model.labels()
        return estimator

    def _fitted(self) -> _native.Crf:
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        return self._model

    def predict(self, X: Iterable[Any]) -> list[list[str]]:
        """The most probable labelling of each sequence. Attributes unseen in training add nothing."""
        return [
            [self.classes_[label] for label in path] for path in self._fitted().tag(X, _settings.threads(self.n_jobs))
        ]

    def predict_single(self, xseq: Iterable[Any]) -> list[str]:
        """The most probable labelling of one sequence."""
        return self.predict([xseq])[0]

    def predict_marginals(self, X: Iterable[Any]) -> list[list[dict[str, float]]]:
        """For each token of each sequence, the probability of every label."""
        sequences, width = self._fitted().marginals(X, _settings.threads(self.n_jobs)), len(self.classes_)
        return [
            [dict(zip(self.classes_, flat[start : start + width], strict=True)) for start in range(0, len(flat), width)]
            for flat in sequences
        ]

    def predict_marginals_single(self, xseq: Iterable[Any]) -> list[dict[str, float]]:
        """For each token of one sequence, the probability of every label."""
        return self.predict_marginals([xseq])[0]

    def score(self, X: Iterable[Any], y: Iterable[Iterable[str]]) -> float:
        """The share of tokens that get the right label."""
        hits: list[bool] = []
        for number, (predicted, labels) in enumerate(_pairs(self.predict(X), y)):
            if len(predicted) != len(labels):
                raise ValueError(f"sequence {number}: it has {len(predicted)} tokens but {len(labels)} labels")
            hits.extend(guess == _text(label) for guess, label in zip(predicted, labels, strict=True))
        return sum(hits) / max(len(hits), 1)

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """The weight of each attribute and label, unless it is 0."""
        return {(attribute, label): weight for attribute, label, weight in self._fitted().state_features()}

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """The weight of each label and the next, unless it is 0."""
        return {(earlier, later): weight for earlier, later, weight in self._fitted().transition_features()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file, which `osculate.load`, the command line and the Rust library all read."""
        _native.save_bytes(path, self._fitted().to_bytes())
