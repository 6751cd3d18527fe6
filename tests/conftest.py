import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def large(request):
    """Whether long searches run whole, and not in their quick seeded forms."""
    return request.config.getoption("--large")


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="run long searches whole, and fit more than 2**31 entries")


def pytest_configure(config):
    config.addinivalue_line("markers", "large: a case that runs only with --large")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--large"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("large")])
        items[:] = [item for item in items if not item.get_closest_marker("large")]
