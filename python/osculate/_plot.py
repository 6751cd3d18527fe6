"""Draws the shapes of an additive model."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

try:
    from matplotlib import pyplot
except ImportError as error:
    raise ImportError("plot() needs Matplotlib: pip install 'osculate[plot]'") from error

_MOST_TERMS = 24
_MOST_LEVELS = 30
_COLUMNS = 3
# A term with fewer degrees of freedom has shrunk to nothing.
_LEAST_EDF = 0.05


def _plain(text: Any) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _curve(panel: Any, axis: dict[str, Any], values: Any, reach: Any, label: str | None) -> None:
    points, count = axis["points"], len(axis["points"])
    (line,) = panel.plot(points, values[:count], label=label)
    panel.fill_between(points, (values - reach)[:count], (values + reach)[:count], alpha=0.2, color=line.get_color())
    if axis["levels"]:
        panel.axhline(values[-1], linestyle=":", color=line.get_color(), label=None if label else "missing")


def _bars(panel: Any, levels: list[str], values: Any, reach: Any, labels: Sequence[Any]) -> None:
    shown = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:_MOST_LEVELS])
    for column, label in zip(values.T, labels, strict=True):
        panel.errorbar(column[shown], np.arange(len(shown)), xerr=reach[shown], fmt="o", markersize=3, label=label)
    panel.set_yticks(np.arange(len(shown)), [_plain(levels[at]) for at in shown], fontsize="small")
    panel.invert_yaxis()


def _surface(panel: Any, outer: dict[str, Any], inner: dict[str, Any], values: Any) -> None:
    def ticks(axis: dict[str, Any], side: Any) -> Any:
        side.set_label_text(_plain(axis["name"]))
        if not axis["points"]:
            side.set_ticks(range(len(axis["levels"])), map(_plain, axis["levels"]), fontsize="small")
        return axis["points"] or range(len(axis["levels"]))

    across, down = ticks(inner, panel.xaxis), ticks(outer, panel.yaxis)
    values, top = values[: len(down), : len(across)], np.abs(values).max() or 1.0
    panel.figure.colorbar(panel.pcolormesh(across, down, values, shading="nearest", cmap="RdBu_r", vmin=-top, vmax=top))


def _draw(panel: Any, shape: dict[str, Any], outputs: Any, multiple: float) -> None:
    *outer, inner = shape["axes"]
    sizes = [len(axis["points"]) + len(axis["levels"]) for axis in shape["axes"]]
    values = np.reshape(shape["values"], (*sizes, -1))
    reach = multiple * np.reshape(shape["errors"], sizes) if shape["errors"] else np.zeros(sizes)
    labels = [None] if values.shape[-1] == 1 else [_plain(label) for label in outputs]
    title = shape["name"]
    if outer and (outer[0]["points"] or not inner["points"] or len(labels) > 1):
        strongest = int(np.argmax(np.abs(values).max(axis=(0, 1))))
        _surface(panel, outer[0], inner, values[..., strongest])
        title += f", for {outputs[strongest]}" if len(labels) > 1 else ""
    elif outer:
        for level, own, own_reach in zip(outer[0]["levels"], values, reach, strict=True):
            _curve(panel, inner, own[:, 0], own_reach, _plain(level))
    elif inner["points"]:
        for column, label in zip(values.T, labels, strict=True):
            _curve(panel, inner, column, reach, label)
    else:
        _bars(panel, inner["levels"], values, reach, labels)
    panel.set_title(_plain(title))
    if 0 < len(panel.get_legend_handles_labels()[0]) <= _MOST_LEVELS // 3:
        panel.legend(fontsize="small")


def plot_shapes(
    shapes: list[dict[str, Any]], terms: Any, outputs: Any, wanted: str | Sequence[str] | None, level: float
) -> Any:
    if not 0 < level < 1:
        raise ValueError(f"level must be above 0 and below 1, not {level!r}")
    if wanted is None:
        alive = terms[terms.edf >= _LEAST_EDF] if (terms.edf >= _LEAST_EDF).any() else terms
        wanted = list(alive.name[np.sort(np.argsort(-alive.importance)[:_MOST_TERMS])])
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if unknown := [name for name in wanted if name not in terms.name]:
        raise ValueError(f"there is no term {unknown[0]!r}: see terms_")
    shown = [shape for name in wanted for shape in shapes if shape["name"] == name]
    columns = max(1, min(_COLUMNS, len(shown)))
    rows = max(1, -(-len(shown) // columns))
    figure = pyplot.figure(figsize=(4.2 * columns, 3.2 * rows), layout="constrained")
    for place, shape in enumerate(shown, 1):
        _draw(figure.add_subplot(rows, columns, place), shape, outputs, NormalDist().inv_cdf((1 + level) / 2))
    return figure
