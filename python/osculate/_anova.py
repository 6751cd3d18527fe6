"""The analysis of deviance."""

import json

import numpy as np

from . import _native
from ._base import TableEstimator
from ._report import Figures, html_notes


class Anova(Figures):
    """A line for each model, in which `df`, `difference`, `statistic` and `p_value` compare it with the one before.

    `statistic` is F if the dispersion `is_estimated`, and else chi-squared. The first line has NaN for these four.
    """

    _COLUMNS = ("df_residual", "deviance", "df", "difference", "statistic", "p_value")

    def __init__(self, data: str, text: str) -> None:
        table = json.loads(data)
        figures = np.array([[row[name] for row in table["rows"]] for name in self._COLUMNS], dtype=float)
        self.df_residual, self.deviance, self.df, self.difference, self.statistic, self.p_value = figures
        self.names = np.array([row["name"] for row in table["rows"]], dtype=object)
        self.is_estimated: bool = table["is_estimated"]
        self.notes: list[str] = table["notes"]
        self._text = text

    def _repr_html_(self) -> str:
        return self._html() + html_notes(self.notes)


def anova(*models: TableEstimator) -> Anova:
    """Tests whether each of some nested models fits better than the one before, as R's `anova` does.

    They must be fitted to the same rows with the same loss: additive models, or linear ones with no penalty.
    """
    for model in models:
        if not isinstance(model, TableEstimator):
            raise TypeError(f"anova takes fitted Osculate estimators of tables, not {type(model).__name__}")
    return Anova(*_native.anova([model._current() for model in models]))
