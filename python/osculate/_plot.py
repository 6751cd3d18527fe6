"""Draws the pictures of an additive model's terms, which the engine has laid out."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

try:
    from matplotlib import colors, pyplot, ticker
except ImportError as error:
    raise ImportError("plot() needs Matplotlib: pip install 'osculate[plot]'") from error

_MOST_TERMS = 24
_COLUMNS = 3
_LETTERS_OF_A_TITLE = 40
_LETTERS_OF_A_NOTE = 75


def _plain(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _wrapped(text: str) -> str:
    return _plain(textwrap.fill(text, _LETTERS_OF_A_TITLE, max_lines=2, placeholder="…"))


def _label(axis: Any, side: dict[str, Any]) -> None:
    slanted = {"rotation": side["slant"], "ha": "right", "rotation_mode": "anchor"} if side["slant"] else {}
    slanted |= {"va": "center"} if side["slant"] == 90 else {}
    places, labels = [tick[0] for tick in side["ticks"]], [_plain(tick[1]) for tick in side["ticks"]]
    axis.set_ticks(places, labels, fontsize="small", **slanted)
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_label_text(_wrapped(side["title"]))


def _heat_map(panel: Any, picture: dict[str, Any]) -> None:
    key = picture["map"]["key"]
    values = np.array(picture["map"]["values"], dtype=float).reshape(-1, int(picture["x"]["range"][1]))
    norm = (colors.LogNorm if key["is_log"] else colors.Normalize)(*key["range"])
    shades = pyplot.get_cmap("RdBu_r").with_extremes(bad="0.75")
    mesh = panel.pcolormesh(values, norm=norm, cmap=shades)
    _label(panel.figure.colorbar(mesh, cax=panel.inset_axes((1.03, 0, 0.04, 1))).ax.yaxis, key)


def _series(panel: Any, picture: dict[str, Any], fitted: str) -> None:
    for index, series in enumerate(picture["series"]):
        colour, label = f"C{index}", _plain(series["name"]) or fitted
        if series["line"]:
            places, values, lower, upper = np.transpose(series["line"])
            panel.plot(places, values, color=colour, label=label)
            panel.fill_between(places, lower, upper, alpha=0.2, color=colour, linewidth=0)
        if series["specks"]:
            panel.plot(*np.transpose(series["specks"]), ".", markersize=3, alpha=0.5, color=colour)
        if series["marks"]:
            places, values, lower, upper = np.transpose(series["marks"])
            panel.plot(places, values, "o", markersize=4, color=colour, label=None if series["line"] else label)
            panel.vlines(places, lower, upper, color=colour, linewidth=1.2)
    if picture["actual"]:
        panel.plot(*np.transpose(picture["actual"]), "o", color="C1", fillstyle="none", markersize=6, label="actual")
    for points, marker in zip(picture["beyond"], "v^", strict=True):
        if points:
            label = "actual, off the axis"
            panel.plot(*np.transpose(points), marker, color="C1", fillstyle="none", markersize=6, label=label)
    if picture["bars"]:
        (left, right, top), foot = np.transpose(picture["bars"]), picture["y"]["range"][0]
        panel.bar(left, top - foot, right - left, foot, align="edge", color="0.8", label=picture["bars_title"])
    panel.axhline(picture["neutral"], color="0.5", linestyle="--", linewidth=0.8, zorder=0)
    if any(series["name"] for series in picture["series"]):
        panel.legend(*_entries(panel, fitted, named=True), fontsize="small")


def _entries(panel: Any, fitted: str, named: bool) -> tuple[list[Any], list[str]]:
    """Those of its legend that name a level, a class or a target, or else the others."""
    shared = fitted, "actual", "actual, off the axis", "exposure", "share of the rows"
    kept = [
        entry for entry in zip(*panel.get_legend_handles_labels(), strict=True) if (entry[1] not in shared) == named
    ]
    return [entry[0] for entry in kept], [entry[1] for entry in kept]


def _draw(panel: Any, picture: dict[str, Any], fitted: str) -> None:
    if picture["map"]:
        _heat_map(panel, picture)
    else:
        _series(panel, picture, fitted)
    x, y = picture["x"], picture["y"]
    panel.set(xscale="log" if x["is_log"] else "linear", yscale="log" if y["is_log"] else "linear")
    _label(panel.xaxis, x)
    _label(panel.yaxis, y)
    panel.set(xlim=x["range"], ylim=y["range"], title=_wrapped(picture["title"]))
    if picture["notes"]:
        notes = textwrap.fill(" ".join(picture["notes"]), _LETTERS_OF_A_NOTE)
        beneath = {"xycoords": panel.xaxis.label, "textcoords": "offset points", "ha": "center", "va": "top"}
        panel.annotate(_plain(notes), (0.5, 0), (0, -3), fontsize="x-small", color="0.35", **beneath)


def plot_terms(
    pictures: list[dict[str, Any]], terms: list[dict[str, Any]], wanted: str | Sequence[str] | None, level: float
) -> Any:
    names = [term["name"] for term in terms]
    if wanted is None:
        alive = [term for term in terms if term["has_effect"]] or terms
        largest = sorted(alive, key=lambda term: -term["importance"])[:_MOST_TERMS]
        wanted = [term["name"] for term in terms if term in largest]
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(f"there is no term {unknown[0]!r}: see terms_")

    shown = [picture for name in wanted for picture in pictures if picture["term"] == name]
    columns = max(1, min(_COLUMNS, len(shown)))
    rows = max(1, -(-len(shown) // columns))
    figure = pyplot.figure(figsize=(4.8 * columns, 3.6 * rows + 0.3), layout="constrained")
    fitted = f"fitted, with {100 * level:g}% interval" if any(each["has_intervals"] for each in shown) else "fitted"
    legend: dict[str, Any] = {}
    for place, picture in enumerate(shown, 1):
        panel = figure.add_subplot(rows, columns, place)
        _draw(panel, picture, fitted)
        handles, labels = _entries(panel, fitted, named=False)
        legend |= dict(zip(labels, handles, strict=True))
    if legend:
        figure.legend(
            legend.values(), legend, loc="outside upper center", ncols=2 * columns, frameon=False, fontsize="small"
        )
    return figure
