"""The pictures of an additive model can be read as they are."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import osculate
from policies import NEVER, policies


@pytest.fixture(autouse=True)
def closing():
    yield
    pyplot.close("all")


def drawn(panel, label):
    return next(line for line in panel.lines if line.get_label().startswith(label)).get_xydata().T


@pytest.mark.parametrize("bands", [None, "auto"])
def test_no_labels_overlap(bands, rng):
    X = policies(8000).assign(value=rng.lognormal(12, 2, 8000), town=rng.integers(0, 60, 8000).astype(str))
    X["town"], X["region"] = "WWW " + X.town, X.region + " of the WIDE WEST"
    y = np.log(X.value) + X.age / 5 + X.town.str.len() + X.age * (X.region < "e") / 9 + (X.months_since_claim > 99)
    formula = 's(value) + s(age) + s(months_since_claim) + s(town, bs="re") + ti(age, region) + region'
    model = osculate.AdditiveRegressor(formula=formula, special={"months_since_claim": [NEVER, 0, 1]}, bands=bands)
    figure = model.fit(X, y + rng.normal(size=8000) / 9).plot()
    figure.draw_without_rendering()
    texts = [
        text for panel in figure.axes for text in (panel.title, panel.xaxis.label, panel.yaxis.label, *panel.texts)
    ]
    texts += [text for panel in figure.axes for text in panel.get_xticklabels() + panel.get_yticklabels()]
    # The boxes of slanted labels overlap where their letters do not.
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_rotation() != 45]
    assert len(figure.axes) >= 6
    assert not [(a[0], b[0]) for a, b in itertools.combinations(boxes, 2) if a[1].overlaps(b[1])]


def test_levels_show_relativities_beside_their_actual_rates_and_exposures():
    rows = policies(8000)
    model = osculate.AdditiveRegressor(formula='claims ~ s(region, bs="re")', loss="poisson", exposure_column="years")
    (panel,) = model.fit(rows).plot().axes
    sums = rows.groupby("region")[["claims", "years"]].sum()
    rates = model.predict(pd.DataFrame({"region": sums.index, "years": 1.0}))
    base = rates[sums.years.argmax()]
    assert panel.get_ylabel() == "relativity" and [tick.get_text() for tick in panel.get_xticklabels()] == [*sums.index]
    np.testing.assert_allclose(drawn(panel, "fitted")[1], rates / base)
    np.testing.assert_allclose(drawn(panel, "actual")[1], sums.claims / sums.years / base, rtol=1e-6)
    heights = np.log([(bar.get_y() + bar.get_height()) / bar.get_y() for bar in panel.patches])
    np.testing.assert_allclose(heights / heights.max(), sums.years / sums.years.max())


def test_an_axis_follows_the_bulk_and_is_logarithmic_for_a_skewed_column(rng):
    X = pd.DataFrame({"age": np.r_[rng.uniform(20, 70, 2999), 900], "income": rng.lognormal(10, 1.5, 3000)})
    y = np.minimum(X.age, 70) / 20 + np.log(X.income) + rng.normal(size=3000)
    age, income = osculate.AdditiveRegressor().fit(X, y).plot(["age", "income"]).axes
    assert age.get_xlim()[1] < 71 and (age.get_xscale(), income.get_xscale()) == ("linear", "log")


def test_a_jagged_curve_is_drawn_as_dots_around_their_mean(rng):
    X = pd.DataFrame({"x": rng.integers(0, 100, 20_000)})
    y = X.x / 50 + X.x % 2 + rng.normal(size=20_000) / 5
    (panel,) = osculate.AdditiveRegressor().fit(X, y).plot().axes
    places, line = drawn(panel, "fitted")
    np.testing.assert_allclose(line[6:-6], (places[6:-6] - 49.5) / 50, atol=0.08)
    np.testing.assert_allclose(panel.lines[1].get_ydata(), (places - 49.5) / 50 + places % 2 - 0.5, atol=0.08)


@pytest.mark.parametrize("term", ["poly(x, 2)", "poly(x, 2, raw=TRUE)", "bs(x, df=5)"])
def test_a_plain_polynomial_is_a_curve_from_its_median(term, rng):
    X = pd.DataFrame({"x": rng.permutation(101) / 10})
    (panel,) = osculate.AdditiveRegressor(formula=term).fit(X, X.x**2 + rng.normal(size=101) / 100).plot().axes
    places, line = drawn(panel, "fitted")
    np.testing.assert_allclose(line, places**2 - 25, atol=0.05)


def test_a_reference_level_has_its_actual_and_each_target_its_picture(rng):
    X = pd.DataFrame({"g": rng.choice(list("abc"), 300), "x": rng.random(300)})
    y = X.x + rng.normal(size=300)
    assert len(drawn(osculate.AdditiveRegressor(formula="g").fit(X, y).plot().axes[0], "actual")[0]) == 3
    panels = osculate.AdditiveRegressor(formula="s(x)").fit(X, pd.DataFrame({"u": y, "v": 1e4 * y})).plot().axes
    assert [panel.get_title() for panel in panels] == ["s(x), for u", "s(x), for v"]
