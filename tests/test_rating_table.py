"""Looking a row up in the rating table gives its score."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, special

from exported_models import TABULAR, fitted, new_rows

pytestmark = pytest.mark.filterwarnings("ignore:categories unseen")

FUNCTIONS = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt, "exp": np.exp, "abs": np.abs, "clip": np.clip}
FUNCTIONS |= {"I": lambda value: value * 1.0, "floor": np.floor, "pmin": np.minimum, "pmax": np.maximum}
FUNCTIONS |= {"sin": np.sin, "cos": np.cos, "pi": np.pi, "ifelse": lambda test, yes, no: yes.where(test, no)}
CYCLES = {
    "hour": lambda at: at.hour + at.minute / 60,
    "weekday": lambda at: at.weekday,
    "day_of_month": lambda at: at.day - ((at.month == 2) & (at.day == 29)),
}
FUNCTIONS |= {
    name: lambda days, of=of: of(pd.to_datetime(days, unit="D").dt.round("s").dt) for name, of in CYCLES.items()
}
INVERSES = {"identity": lambda score: score, "log": np.exp, "logit": special.expit}


def values(text, X):
    """A column, or the arithmetic that a formula does on some. It is missing where one of them is."""
    if text in X:
        return (X[text] - pd.Timestamp(0)) / pd.Timedelta(days=1) if X[text].dtype.kind == "M" else X[text]
    if absent := re.fullmatch(r"I\(!is\.na\((\w+)\)\)", text):
        return X[absent[1]].notna() * 1.0
    if among := re.fullmatch(r"I\((\w+) %in% c\((.*)\)\)", text):
        return X[among[1]].isin(re.findall(r'"(\w+)"', among[2])) * 1.0
    X = X.replace({"code": {"7.0": "7"}})
    names = {f"column{at}": values(name, X) for at, name in enumerate(X)}
    for at, name in sorted(enumerate(X), key=lambda column: -len(column[1])):
        text = re.sub(rf"`?(?<!\w){re.escape(name)}(?![\w(])`?", f"column{at}", text)
    is_missing = np.any([names[name].isna() for name in re.findall(r"column\d+", text)], axis=0)
    return (eval(text.replace("^", "**").replace(" mod ", " % "), FUNCTIONS | names) * 1.0).mask(is_missing)


def multiplier(variable, kind, level, lower, upper, X, bands):
    if kind == "base":
        return 1.0
    cells = values(variable, X)
    if kind == "level":
        if level.isdigit():
            return pd.to_numeric(cells) == int(level)
        return cells.astype(str).str.lower() == level.lower()
    if kind == "unseen":
        return sum(multiplier(*other, X, [each for each in bands if each[1] == "band"]) for other in bands) == 0
    if kind == "per_unit":
        return values(level, X).mask(cells.isna(), 0)
    if kind == "missing":
        return cells.isna() | (bool(bands) & (sum(multiplier(*band, X, []) for band in bands) == 0))
    lower, upper = -np.inf if lower is None else lower, np.inf if upper is None else upper
    if kind == "whole":
        return (cells >= lower) & (cells <= upper)
    return (cells >= lower if level[0] == "[" else cells > lower) & (
        cells <= upper if level[-1] == "]" else cells < upper
    )


def conditions(line):
    fields = ("variable", "kind", "level", "lower", "upper")
    suffixes = [name.removeprefix("kind") for name in line if name.startswith("kind") and line[name]]
    return [tuple(line[field + suffix] for field in fields) for suffix in suffixes]


def look_up(table, X):
    """Each row's score, and the bound on its error."""
    score, error, known = np.zeros(len(X)), np.zeros(len(X)), {}
    for line in table:
        if line["kind"] in ("exposure", "threshold", "activation"):
            continue
        amount = np.ones(len(X))
        for condition in conditions(line):
            if (line["term"], condition) not in known:
                others = (conditions(other) for other in table if other["term"] == line["term"])
                cut = others if condition[1] == "missing" and "cut(" in line["term"] else []
                bands = {each for other in cut for each in other if each[:2] == (condition[0], "band")}
                if condition[1] == "unseen":
                    own = (each for other in others for each in other if each[0] == condition[0])
                    bands = {each for each in own if each[1] != "unseen"}
                known[line["term"], condition] = np.asarray(multiplier(*condition, X, bands), float)
            amount = amount * known[line["term"], condition]
        score, error = score + amount * line["points"], error + np.abs(amount) * line["error"]
    return score, error


@pytest.mark.parametrize("name", [name for name in TABULAR if "activation" not in TABULAR[name][1]])
def test_a_row_gets_its_score(name):
    model, X = fitted(name), new_rows()
    table, scores = model.to_table(), model.predict_terms(X).sum(1) + model.baseline_
    labels = list(dict.fromkeys(line["class"] for line in table))
    for label, expected in zip(labels, scores.reshape(len(X), -1).T, strict=True):
        score, error = look_up([line for line in table if line["class"] == label and line["term"] != "offset"], X)
        assert (np.abs(score - expected) <= error + 1e-9 * (1 + np.abs(expected))).all()
        assert error.any() == ("Additive" in type(model).__name__) and np.median(error) < 0.25 * expected.std()


@pytest.mark.parametrize("name", ["squared", "poisson", "tests"])
def test_offsets_and_exposures_are_listed(name):
    model, X = fitted(name), new_rows().dropna(subset="v1")
    table = model.to_table()
    prediction = INVERSES[table[0]["level"]](look_up(table, X)[0])
    exposure = np.prod([X[line["variable"]] for line in table if line["kind"] == "exposure"], axis=0)
    np.testing.assert_allclose(prediction * exposure, model.predict(X), rtol=1e-9)


def test_factors_are_relative_to_the_reference_level():
    table = pd.DataFrame(fitted("poisson").to_table()).query("term == 'g' and kind == 'level'")
    names = list(fitted("poisson").coef_names_)
    expected = [1, *np.exp(fitted("poisson").coef_[[names.index("g[v]"), names.index("g[w]")]])]
    np.testing.assert_allclose(table.factor, expected)


def test_thresholds_give_the_chances_of_ordered_classes():
    model, X = fitted("ordinal"), new_rows()
    table = model.to_table()
    cuts = {int(line["level"]): line["points"] for line in table if line["kind"] == "threshold"}
    chances = pd.DataFrame(model.predict_proba(X), columns=model.classes_)[list(cuts)]
    assert list(cuts) == [30, 20, 10]
    np.testing.assert_allclose(special.expit([*cuts.values()] - look_up(table, X)[0][:, None]), chances.cumsum(axis=1))


def test_a_learned_activation_is_listed():
    model, X = fitted("learned"), new_rows()
    table = model.to_table()
    knots = pd.DataFrame(table).query("kind == 'activation'")
    activation = interpolate.make_interp_spline(knots.lower, knots.points, k=1)
    np.testing.assert_allclose(activation(look_up(table, X)[0]), model.predict(X), atol=1e-9)


def test_a_tolerance_sets_the_error_of_a_band():
    model, X = fitted("additive ordinal"), new_rows()
    score, error = look_up(model.to_table(tolerance=0.005), X)
    assert (np.abs(score - model.predict_score(X)) <= error + 1e-9).all() and error.max() < 0.0065
