"""Rates rows from a rating table, as the manual tells a reader to."""

import re

import numpy as np
import pandas as pd
from scipy import special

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
    return (eval(text.replace("^", "**").replace(" mod ", " % ").replace("%%", "%"), FUNCTIONS | names) * 1.0).mask(
        is_missing
    )


def multiplier(variable, kind, level, lower, upper, X, bands):
    if kind == "base":
        return 1.0
    cells = values(variable, X)
    if kind == "level":
        if level.isdigit():
            return pd.to_numeric(cells) == int(level)
        return cells.astype(str).str.lower() == level.lower()
    if kind == "special":
        return cells == float(level)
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


def is_code(variable, lines, X):
    """Whether each row has a special code of a term's lines in the column that a variable reads."""
    codes = {each for line in lines for each in line if each[1] == "special" and re.search(rf"\b{each[0]}\b", variable)}
    return np.any([multiplier(*code, X, []) for code in codes], axis=0)


def look_up(table, X):
    """Each row's score, and the bound on its error."""
    score, error, known = np.zeros(len(X)), np.zeros(len(X)), {}
    for line in table:
        if line["kind"] in ("exposure", "threshold", "activation"):
            continue
        amount = np.ones(len(X))
        for condition in conditions(line):
            if (line["term"], condition) not in known:
                others = [conditions(other) for other in table if other["term"] == line["term"]]
                cut = others if condition[1] == "missing" and "cut(" in line["term"] else []
                bands = {each for other in cut for each in other if each[:2] == (condition[0], "band")}
                if condition[1] == "unseen":
                    own = (each for other in others for each in other if each[0] == condition[0])
                    bands = {each for each in own if each[1] != "unseen"}
                is_apart = condition[1] != "special" and is_code(condition[0], others, X)
                known[line["term"], condition] = np.where(is_apart, 0.0, multiplier(*condition, X, bands))
            amount = amount * known[line["term"], condition]
        score, error = score + amount * line["points"], error + np.abs(amount) * line["error"]
    return score, error
