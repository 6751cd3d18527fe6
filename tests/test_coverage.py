"""Default intervals cover and tests hold their level, for every kind of model and loss."""

import itertools

import pandas as pd
import pytest

from simulations import KINDS, LOSSES, TIES, Setting

EVERY = [Setting(*parts) for parts in itertools.product(KINDS, LOSSES, (200, 3000), TIES)]
# Small ones, in which each kind meets each loss once, and the ties take turns.
QUICK = {
    Setting(kind, loss, 200, TIES[(row + column) % len(TIES)])
    for row, kind in enumerate(KINDS)
    for column, loss in enumerate(LOSSES)
}
LEAST_COVERAGE = 0.91
# Of the mean over the draws.
STANDARD_ERRORS = 3


@pytest.mark.parametrize(
    "setting",
    [
        pytest.param(setting, marks=[] if setting in QUICK else [pytest.mark.large], id=str(setting))
        for setting in EVERY
        if setting.is_possible()
    ],
)
def test_intervals_cover_and_tests_hold(setting, large):
    shares = pd.DataFrame([setting.covered(seed) for seed in range(100 if large else 16)])
    assert (shares.mean() + STANDARD_ERRORS * shares.sem() >= LEAST_COVERAGE).all(), shares.mean()
