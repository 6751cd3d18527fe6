"""Looking a row up in the rating table gives its score."""

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, special

from exported_models import TABULAR, fitted, new_rows
from rating import INVERSES, look_up

pytestmark = pytest.mark.filterwarnings("ignore:categories unseen")


@pytest.mark.parametrize("name", [name for name in TABULAR if "activation" not in TABULAR[name][1]])
def test_a_row_gets_its_score(name):
    model, X = fitted(name), new_rows()
    table, scores = model.to_table(), model.predict_terms(X).sum(1) + model.baseline_
    labels = list(dict.fromkeys(line["class"] for line in table))
    for label, expected in zip(labels, scores.reshape(len(X), -1).T, strict=True):
        score, error = look_up([line for line in table if line["class"] == label and line["term"] != "offset"], X)
        assert (np.abs(score - expected) <= error + 1e-9 * (1 + np.abs(expected))).all()
        is_smooth = "Additive" in type(model).__name__ and model.bands is None
        assert error.any() == is_smooth and np.median(error) < 0.25 * expected.std()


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
