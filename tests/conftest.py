import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run the test of more than 2**31 matrix entries")
