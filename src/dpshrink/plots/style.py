"""One look for every plot, and a way to save it that gives the same bytes for the same data."""

import zlib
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
_LOOKS = {
    "DP": (BLUE, "o"),
    "DP (atoms)": (BLUE, "o"),
    "DP (Gibbs)": (SKY, "h"),
    "Smooth DP": (GREEN, "D"),
    "NPMLE": (VERMILION, "s"),
    "NPMLE (conic)": (ORANGE, "P"),
    "mixsqp": (PURPLE, "X"),
    "nimble": (GREY, "<"),
    "James-Stein": (ORANGE, "^"),
    "James-Stein+": (PURPLE, "v"),
    "Normal prior": (SKY, ">"),
    "Z": (GREY, "x"),
    "Oracle": ("black", "+"),
}
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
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


def look(label: str) -> dict[str, Any]:
    """The colour, marker and legend entry of a method. They depend on its label alone."""
    code = zlib.crc32(label.encode())
    colour, marker = _LOOKS.get(label) or ((ORANGE, SKY, PURPLE, GREY, "black")[code % 5], "*pd1234"[code % 7])
    return {"color": colour, "marker": marker, "label": plain(label)}


def save(figure: Figure, path: Path) -> None:
    with styled(), replacing(path) as scratch:
        figure.savefig(scratch, metadata=FORMATS[path.suffix.lower()])
