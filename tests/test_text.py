"""Columns of free text."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import osculate
from command import fit, predict, run, table
from osculate import AdditiveClassifier, AdditiveRegressor, GLMRegressor, KernelClassifier, KernelRegressor

WORDS = np.array([f"word{each}" for each in range(120)])
MODELS = {
    "linear": osculate.LogisticRegression(alpha="auto"),
    "hashed": osculate.LogisticRegression(alpha="auto", hash_bits=14),
    "additive": AdditiveClassifier(),
    "formula": AdditiveClassifier(formula="message + s(size)"),
    "kernel": KernelClassifier(),
    "learned kernel": KernelClassifier(kernel="auto"),
}


def messages(rng, rows, marks=("lunch", "prize"), joiner=" ", words=WORDS):
    """Each has the mark of its class among other words."""
    y = rng.integers(len(marks), size=rows)
    texts = [joiner.join(rng.permutation([*rng.choice(words, 7), marks[label]])) for label in y]
    return pd.DataFrame({"message": texts, "size": rng.normal(size=rows)}), y


def test_the_weights_are_tf_idf(rng):
    X, _ = messages(rng, 300, words=WORDS[:25])
    y = rng.normal(size=300)
    model = GLMRegressor(alpha=0.01).fit(X[["message"]], y)
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)
    features = vectoriser.fit_transform(X.message).toarray()
    features *= np.sqrt(np.count_nonzero(features) / 300)
    assert list(model.coef_names_) == [f"message[{phrase}]" for phrase in vectoriser.get_feature_names_out()]
    np.testing.assert_allclose(model.coef_, Ridge(alpha=3).fit(features, y).coef_, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_reads_it_and_keeps_it(rng, name, tmp_path):
    X, y = messages(rng, 500)
    X.loc[3, "message"] = None
    model = clone(MODELS[name]).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.95
    model.save(tmp_path / "m.osc")
    for copy in (osculate.load(tmp_path / "m.osc"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict_proba(pl.from_pandas(X)), model.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(model.predict_terms(X[:9]).sum(axis=1) + model.baseline_, model.decision_function(X[:9]))
    for export in (model.to_onnx, model.to_sql, model.to_table):
        with pytest.raises(ValueError, match=r"text|hashed|kernel"):
            export()


@pytest.mark.parametrize("name", ["linear", "additive", "learned kernel"])
def test_reasons_name_the_words_of_each_class(rng, name):
    marks = ("lunch", "prize", "invoice")
    X, y = messages(rng, 450, marks)
    reasons = clone(MODELS[name]).fit(X[:400], y[:400]).reasons(X[400:], 1)
    assert all(row[0][0].startswith(f"message[{marks[label]}") for row, label in zip(reasons, y[400:], strict=True))


@pytest.mark.parametrize(
    ("marks", "joiner", "words"),
    [
        (("обед", "ПРИЗ"), " ", [f"слово{each}" for each in range(99)]),
        (("午饭", "中奖"), "", [chr(0x5000 + each) for each in range(99)]),
        (("\N{SLICE OF PIZZA}", "\N{MONEY BAG}"), " ", WORDS),
    ],
)
def test_any_script(rng, marks, joiner, words):
    X, y = messages(rng, 400, marks, joiner, words)
    assert osculate.LogisticRegression().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("name", ["linear", "additive", "learned kernel"])
def test_no_word_of_fewer_than_three_rows_is_saved(rng, name, tmp_path):
    X, y = messages(rng, 200)
    X.loc[:1, "message"] += " zanzibar zanzibar"
    X.loc[:2, "message"] += " timbuktu"
    X.loc[5:9, "message"] += " samarkand"
    clone(MODELS[name]).fit(X, y, sample_weight=~X.index.isin([5, 6, 7]) * 1.0).save(tmp_path / "m.osc")
    saved = (tmp_path / "m.osc").read_bytes()
    assert b"timbuktu" in saved and b"zanzibar" not in saved and b"samarkand" not in saved


@pytest.mark.parametrize("name", ["additive", "learned kernel"])
def test_words_that_mean_nothing_cost_nothing(rng, name):
    X, _ = messages(rng, 2500)
    y = X["size"] ** 2 + rng.logistic(size=2500) > 1
    losses = [
        log_loss(y[500:], clone(MODELS[name]).fit(rows[:500], y[:500]).predict_proba(rows[500:]))
        for rows in (X, X[["size"]])
    ]
    assert losses[0] < 1.02 * losses[1]


@pytest.mark.parametrize("model", [AdditiveRegressor(), KernelRegressor(kernel="auto")])
def test_faint_words_are_found_beside_a_strong_curve(rng, model):
    X, label = messages(rng, 1200)
    truth = 10 * np.cos(2 * X["size"].clip(-2, 2)) + label
    model.fit(X[:800], rng.normal(truth, 0.3)[:800])
    # Without the words it would be 0.5.
    assert np.sqrt(np.mean((model.predict(X[800:]) - truth[800:]) ** 2)) < 0.3


def test_words_that_only_tell_groups_apart_are_not_trusted(rng):
    X, _ = messages(rng, 1200)
    groups = np.arange(1200) // 20
    X["message"] += [f" sign{group % 40 if group < 40 else group - 40}" for group in groups]
    y = rng.normal(rng.normal(size=60)[groups], 0.3)
    model = AdditiveRegressor().fit(X[:800], y[:800], groups=groups[:800])
    assert model.predict(X[800:]).std() < 0.3


@pytest.mark.parametrize("settings", [{"loss": "poisson"}, {"loss": "quantile"}, {"loss": "negative_binomial"}, {}])
def test_other_losses_and_several_targets(rng, settings):
    X, label = messages(rng, 400)
    y = rng.poisson(2 + 10 * label)
    model = AdditiveRegressor(**settings).fit(X[:300], (y if settings else np.c_[y, -y])[:300])
    assert np.corrcoef(model.predict(X[300:]).reshape(100, -1)[:, 0], label[300:])[0, 1] > 0.9
    assert not settings or "message" in str(model.summary(X[:300], y[:300]))


def test_settings_overrule_what_is_found(rng):
    X, y = messages(rng, 300)
    short = pd.DataFrame({"query": [f"{('lunch', 'prize')[label]} q{row}" for row, label in enumerate(y)]})
    assert list(GLMRegressor(alpha=0.1, text_features=["query"]).fit(short, y).coef_names_) == [
        "query[lunch]",
        "query[prize]",
    ]
    assert len(GLMRegressor(alpha=0.1, categorical_features=["message"]).fit(X, y).coef_names_) == 301
    with pytest.warns(UserWarning, match="left out 'message'"), pytest.warns(match="read only under a penalty"):
        assert list(GLMRegressor(alpha=0).fit(X, y).coef_names_) == ["size"]
    mistakes = {
        "no word is in three": ({}, short.assign(query=[f"q{row}" for row in range(300)])),
        "takes for a category": ({"categorical_features": ["query"]}, short),
        "by itself": ({"formula": "query:size"}, short.assign(size=1.0)),
    }
    for message, (settings, rows) in mistakes.items():
        with pytest.raises(ValueError, match=message):
            GLMRegressor(alpha=0.1, text_features=["query"], **settings).fit(rows, y)


def test_a_small_memory_limit_keeps_the_commonest_words(rng):
    X, y = messages(rng, 6000, words=[f"w{each}" for each in range(9000)])
    model = osculate.LogisticRegression(memory_limit="9MB", n_jobs=2).fit(X, y)
    assert "no room for rarer ones" in model.report_.notes[0] and model.score(X, y) > 0.95


@pytest.mark.parametrize("flags", [[], ["--additive"]])
def test_the_command_agrees_with_python(rng, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, label = messages(rng, 300)
    X.loc[3, "message"] = "645"
    y = rng.normal(label, 0.2)
    X.assign(y=y).to_csv("rows.csv", index=False)
    said = fit("rows.csv", *flags)
    assert "read as text" in said and "--missing-values" not in said
    with warnings.catch_warnings(action="ignore"):
        model = (AdditiveRegressor() if flags else GLMRegressor(alpha="auto", standardize=True)).fit(X, y)
    np.testing.assert_allclose(predict("rows.csv"), model.predict(X), atol=1e-3)
    first = table("predict", "m.osc", "rows.csv", "--reasons", 1)[0]["reason_1"]
    assert first.startswith(f"message[{('lunch', 'prize')[label[0]]}")
    assert "text" in run("export", "m.osc", "--format", "sql", status=2).stderr
