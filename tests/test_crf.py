"""ChainCRF against CRFsuite, and as a scikit-learn estimator."""

import _thread
import itertools
import pickle
import random
import signal
from pathlib import Path
from typing import Any

import pytest
from sklearn.model_selection import GridSearchCV

import osculate
from osculate import ChainCRF


def corpus() -> tuple[list[Any], list[Any]]:
    chance = random.Random(0)
    y = [chance.choices("abc", k=chance.randint(1, 8)) for _ in range(60)]

    def token(label: str) -> dict[str, Any]:
        word = chance.choice([label, label, "é:x"])
        return {"word": word, "size": chance.random(), "more": {"is_x": word != label, "tags": ["p", word]}}

    return [[token(label) for label in labels] for labels in y], y


@pytest.mark.parametrize("c1", [0.0, 0.3])
def test_it_matches_crfsuite(c1: float) -> None:
    X, y = corpus()
    peer = pytest.importorskip("sklearn_crfsuite").CRF(c1=c1, c2=1, epsilon=1e-9, delta=1e-10).fit(X, y)
    model = ChainCRF(c1=c1, tol=1e-10).fit(X, y)
    assert model.report_.objective == pytest.approx(peer.training_log_.last_iteration["loss"], abs=1e-4)
    assert model.state_features_ == pytest.approx(peer.state_features_, abs=1e-3)
    assert model.transition_features_ == pytest.approx(peer.transition_features_, abs=1e-3)
    assert model.predict_marginals(X)[0][0] == pytest.approx(peer.predict_marginals_single(X[0])[0], abs=1e-3)


def test_a_searched_model_pickles_and_saves(tmp_path: Path) -> None:
    X, y = corpus()
    model = GridSearchCV(ChainCRF(), {"c2": [0.1, 1.0]}, cv=2).fit(X, y).best_estimator_
    model.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), osculate.load(tmp_path / "model")):
        assert (copy.c2, copy.predict_marginals(X)) == (model.c2, model.predict_marginals(X))


def test_empty_long_and_extreme_sequences() -> None:
    X, y = corpus()
    model = ChainCRF().fit(iter([[], *X]), iter([[], *y]))
    assert model.predict([[], [["word:a", "unseen"]] * 100_000]) == [[], ["a"] * 100_000]
    for marginals in model.predict_marginals_single([{"size": 1e308}, {"size": -1e308}]):
        assert sum(marginals.values()) == pytest.approx(1)


@pytest.mark.parametrize("bad", [[{"size": float("nan")}], [["a"], ["b"]], [{"size": None}]])
def test_bad_input_names_its_sequence(bad: list[Any]) -> None:
    with pytest.raises(ValueError, match="sequence 1"):
        ChainCRF().fit([[["a"]], bad], [["x"], ["y"]])


def test_ctrl_c_is_heard_inside_one_long_sequence() -> None:
    # These iterators run no Python code, which would notice the signal by itself.
    ctrl_c = filter(None, map(_thread.interrupt_main, [signal.SIGINT]))
    later = iter([["a"]] * 1000)
    # A process that was started in the background ignores the signal.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ChainCRF().fit([itertools.chain(ctrl_c, later)], [["x"] * 1000])
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert len(list(later)) > 990
