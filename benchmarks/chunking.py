"""CoNLL-2000 chunking beside CRFsuite, with the usual 19 templates of words and part-of-speech tags."""

import gzip
import tempfile
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

import osculate
from measure import seconds

# Each template is a column, its first position relative to the token, and its length.
TEMPLATES = [(0, first, 1) for first in range(-2, 3)] + [(0, -1, 2), (0, 0, 2)]
TEMPLATES += [(1, first, length) for length in (1, 2, 3) for first in range(-2, 4 - length)]


def read(path: Path) -> tuple[list[Any], list[Any]]:
    lines = (line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines())
    sentences = [list(zip(*tokens, strict=True)) for filled, tokens in groupby(lines, bool) if filled]

    def attributes(columns: list[tuple[str, ...]], token: int) -> list[str]:
        return [
            f"{number}={'|'.join(columns[column][token + first : token + first + length])}"
            for number, (column, first, length) in enumerate(TEMPLATES)
            if 0 <= token + first <= len(columns[0]) - length
        ]

    X = [[attributes(columns, token) for token in range(len(columns[0]))] for columns in sentences]
    return X, [list(columns[-1]) for columns in sentences]


def race(data: Path) -> None:
    import pycrfsuite

    (X, y), (X_test, y_test) = (read(data / f"conll2000/{part}.txt.gz") for part in ("train", "test"))
    tags: list[Any] = []

    def accuracy() -> float:
        return float(np.mean(np.array(list(chain(*tags[-len(y_test) :]))) == np.array(list(chain(*y_test)))))

    model = osculate.ChainCRF()
    fit, tag = seconds(lambda: model.fit(X, y)), seconds(lambda: tags.extend(model.predict(X_test)))
    reached = f"objective {model.report_.objective:.2f}, {model.report_.passes:.0f} passes"
    print(f"conll-crf: {fit:.1f} s, {reached}, accuracy {accuracy():.4f}, tagging {tag:.3f} s")

    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    with tempfile.TemporaryDirectory() as folder:
        theirs = seconds(lambda: list(map(trainer.append, X, y))) + seconds(lambda: trainer.train(f"{folder}/model"))
        tagger.open(f"{folder}/model")
        tag = seconds(lambda: tags.extend(map(tagger.tag, X_test)))
    reached = f"objective {trainer.logparser.last_iteration['loss']:.2f}, accuracy {accuracy():.4f}"
    print(f"  CRFsuite: {theirs:.1f} s, {reached}, tagging {tag:.3f} s: {theirs / fit:.1f} times ours")


def race_lasso(data: Path) -> None:
    """With c1 = c2 = 0.1, to the objective that CRFsuite has after 100 iterations."""
    import pycrfsuite

    X, y = read(data / "conll2000/train.txt.gz")
    trainer = pycrfsuite.Trainer(verbose=False, params={"c1": 0.1, "c2": 0.1, "max_iterations": 100})
    with tempfile.TemporaryDirectory() as folder:
        theirs = seconds(lambda: list(map(trainer.append, X, y))) + seconds(lambda: trainer.train(f"{folder}/model"))
    goal, model = trainer.logparser.last_iteration["loss"], osculate.ChainCRF(c1=0.1, c2=0.1)
    by_default, optimum = seconds(model.fit, X, y), model.report_.objective
    steps = next(count for count, step in enumerate(model.report_.history, 1) if step.objective <= goal)
    ours = seconds(model.set_params(max_iter=steps).fit, X, y)
    print(f"conll-lasso: {ours:.1f} s, {model.report_.passes:.0f} passes, objective {model.report_.objective:.1f}")
    print(f"  at the default tol: {by_default:.1f} s, objective {optimum:.1f}")
    print(f"  CRFsuite: {theirs:.1f} s, objective {goal:.1f}: {theirs / ours:.1f} times ours")
