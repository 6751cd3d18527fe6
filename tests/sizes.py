"""Quick forms of long lists of cases."""

import pytest


def one_in(every, cases):
    """The cases as parameters, of which all but one in `every` run only with --large."""
    rows = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [pytest.param(*row, marks=pytest.mark.large if at % every else ()) for at, row in enumerate(rows)]
