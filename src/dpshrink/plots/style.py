"""One look for every plot, and a way to save it that gives the same bytes for the same data."""

import itertools
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from dpshrink.files import replacing

COLUMN, PAGE = 3.4, 7.0  # widths in inches
FORMATS = {".png": {"Software": None}, ".pdf": {"CreationDate": None, "Producer": None}, ".svg": {"Date": None}}
# The palette of Okabe and Ito, which colour-blind readers can tell apart.
GREY = "#777777"
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"]
_WINE = "#661100"  # darker than any of those, for one line more
# Dashes of unlike lengths and hollow markers let a line show through one that lies on it.
_SOLID, _LONG, _SHORT, _DOTTED, _MIXED, _SPARSE = [
    "-",
    (0, (6, 2)),
    (0, (3, 2)),
    (0, (1, 1.5)),
    (0, (5, 2, 1, 2)),
    (0, (2, 4)),
]
_LOOKS = {
    "DP": (BLUE, "o", _SOLID),
    "DP (atoms)": (BLUE, "o", _SHORT),
    "DP (Gibbs)": (SKY, "p", _SOLID),
    "DP with α = 1": (_WINE, "p", _SHORT),
    "Smooth DP": (GREEN, "D", _MIXED),
    "NPMLE": (VERMILION, "s", _LONG),
    "NPMLE (conic)": (ORANGE, "P", _SHORT),
    "mixsqp": (_WINE, "X", _DOTTED),
    "nimble": (GREY, "<", _SPARSE),
    "ashr": (PURPLE, "*", _DOTTED),
    "James-Stein": (ORANGE, "^", _SOLID),
    "James-Stein+": (PURPLE, "v", _SPARSE),
    "Normal prior": (SKY, ">", _SHORT),
    "Z": (GREY, "x", _DOTTED),
    "Oracle": ("black", "+", _SPARSE),
}
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "svg.hashsalt": "dpshrink",
}


def styled() -> AbstractContextManager:
    return matplotlib.rc_context(_SETTINGS)


def plain(text: object) -> str:
    """Users' text, such that matplotlib reads no mathematics into it and no legend hides it."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def looks(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A style for each label. Our own methods always look the same, and the others take colours that are free."""
    labels = list(labels)
    taken = {_LOOKS[label][0] for label in labels if label in _LOOKS}
    colours = sorted((BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, GREY, "black"), key=lambda colour: colour in taken)
    dashes = (_LONG, _MIXED, _SHORT, _DOTTED, _SPARSE)  # the later lie on top, so they are the sparser
    spare = zip(itertools.cycle(colours), itertools.cycle("hd^v<>*"), itertools.cycle(dashes))
    styles = {}
    for label in dict.fromkeys(labels):
        colour, marker, dash = _LOOKS.get(label) or next(spare)
        styles[label] = {
            "color": colour,
            "marker": marker,
            "markerfacecolor": "none",
            "linestyle": dash,
            "zorder": 2 if dash == _SOLID else 2.1,
            "label": plain(label),
        }
    return styles


def check_name(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path}: a plot's name must end in one of {', '.join(FORMATS)}")


def save(figure: Figure, path: Path) -> None:
    with styled(), replacing(path) as scratch:
        figure.savefig(scratch, metadata=FORMATS[path.suffix.lower()])
