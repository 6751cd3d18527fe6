"""How a fit ended, and the table of estimates: as attributes, as text and as HTML."""

import json
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

_STEP = ("alpha", "objective", "gap", "decrement", "passes", "seconds")
_TEST_FIELDS = [("name", object), ("df", float), ("statistic", float), ("p_value", float)]


def _html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        texts = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return (
        f"<table><thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def html_notes(notes: Iterable[str]) -> str:
    return "".join(f"<p>{escape(note)}</p>" for note in notes)


def _step(step: dict[str, Any]) -> Bunch:
    return Bunch(**{name: np.inf if step[name] is None else step[name] for name in _STEP})


def print_step(step: str) -> None:
    """Prints a step, or the name of a stage."""
    found = json.loads(step)
    figures = [found] if isinstance(found, str) else [f"{name} {value:.6g}" for name, value in _step(found).items()]
    print("  ".join(figures), file=sys.stderr)


@dataclass
class Report:
    """How a fit ended. `gap` stands for F - F*: a proven upper bound if `certified`, else an estimate."""

    status: str
    objective: float
    gap: float
    certified: bool
    newton_steps: int
    passes: float
    seconds: float
    history: list[Bunch] = field(repr=False)
    message: str | None
    notes: list[str]
    entry_step: int | None = None

    def _repr_html_(self) -> str:
        names = ("status", "objective", "gap", "certified", "newton_steps", "passes", "seconds")
        steps = _html_table(_STEP, (list(step.values()) for step in self.history))
        return (
            _html_table(names, [[getattr(self, name) for name in names]])
            + html_notes(filter(None, [self.message, *self.notes]))
            + f"<details><summary>history</summary>{steps}</details>"
        )


def announce(report: dict[str, Any]) -> Report:
    """Reads the engine's report, and raises its warnings."""
    for warning in report["warnings"]:
        warnings.warn(warning, UserWarning, stacklevel=4)
    if report["message"]:
        warnings.warn(report["message"], ConvergenceWarning, stacklevel=4)
    given = {each.name: report[each.name] for each in fields(Report)}
    given.update(history=[_step(step) for step in report["history"]], notes=report["warnings"] + report["notes"])
    return Report(**given)


class Figures:
    """A table with a name for each line, and an attribute for each column."""

    _COLUMNS: ClassVar[tuple[str, ...]]
    names: NDArray[np.object_]
    _text: str

    def to_frame(self) -> Any:
        """A pandas data frame, indexed by `names`."""
        import pandas as pd

        return pd.DataFrame({name: getattr(self, name) for name in self._COLUMNS}, index=self.names)

    def __repr__(self) -> str:
        return self._text

    def _html(self) -> str:
        rows = zip(self.names, *(getattr(self, name) for name in self._COLUMNS), strict=True)
        return _html_table(("", *self._COLUMNS), rows)


class Summary(Figures):
    """Estimates with their errors, intercept first. What the data cannot identify is NaN, and `notes` says why.

    `z` is Student's t on `df_residual` if `is_studentised`. `covariance` is in the order of `names`. `tests` has a row
    for each whole term, with its `name`, `df`, `statistic` and `p_value`, and `pandas.DataFrame` takes it. `errors`
    names the kind of standard errors, such as "classical", "overdispersed" or "HC1".
    """

    _COLUMNS = ("estimate", "std_error", "z", "p_value", "lower", "upper")

    def __init__(self, data: str, text: str, covariance: NDArray[np.float64]) -> None:
        parsed = json.loads(data)
        table = parsed["table"]
        self.names = np.array(table["names"], dtype=object)
        self.estimate = np.array(table["estimate"], dtype=float)
        self.std_error = np.array(table["std_error"], dtype=float)
        self.z = np.array(parsed["z"], dtype=float)
        self.p_value = np.array(parsed["p_value"], dtype=float)
        self.lower = np.array(parsed["lower"], dtype=float)
        self.upper = np.array(parsed["upper"], dtype=float)
        figures = np.array([table[name] for name in ("dispersion", "deviance", "null_deviance", "aic")], dtype=float)
        self.dispersion, self.deviance, self.null_deviance, self.aic = figures.tolist()
        shape = len(self.names), len(self.names)
        self.covariance = covariance.reshape(shape) if covariance.size else np.broadcast_to(np.nan, shape)
        self.df_residual: float = table["df_residual"]
        self.is_studentised: bool = table["is_studentised"]
        tests = [tuple(test[name] for name, _ in _TEST_FIELDS) for test in table["tests"]]
        self.tests = np.array(tests, dtype=_TEST_FIELDS).view(np.recarray)
        self.errors: str = table["errors"]
        self.notes: list[str] = table["notes"]
        self._text = text
        self._table = table

    def _for_engine(self) -> tuple[str, list[float]]:
        return json.dumps(self._table), self.covariance.ravel().tolist() if self._table["positions"] else []

    def _repr_html_(self) -> str:
        whole = [test for test in self.tests.tolist() if test[1] != 1 or test[0] not in self.names]
        tests = _html_table(("", "df", "statistic", "p_value"), whole) if whole else ""
        return self._html() + tests + html_notes(self._text.rsplit("\n\n", 1)[-1].splitlines())
