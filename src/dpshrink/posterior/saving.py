"""Fits on disk: a zip of NumPy arrays, one of which holds JSON that says how they fit together. Nothing is pickled.

A saved fit holds what was learned and none of the rows, other than the levels and quantiles of covariates.
"""

import dataclasses
import json
import zipfile
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpshrink.families.data import Form
from dpshrink.families.family import FAMILIES, Family
from dpshrink.families.noise import NoisePrior
from dpshrink.files import replacing
from dpshrink.priors.mixture import Draws
from dpshrink.priors.shapes import SHAPES, Shape
from dpshrink.summaries.calibration import Calibration, Resolution
from dpshrink.summaries.learned import Learned
from dpshrink.trend.features import Feature
from dpshrink.trend.levels import Levels
from dpshrink.trend.model import Regression, Trend

FORMAT = 2
_MOST_BYTES = 4_000_000_000  # unpacked


class Saved(NamedTuple):
    """One fit, and the group that it is for."""

    group: tuple[str, ...]
    method: str
    learned: Learned
    diagnostics: dict[str, Any]


class SavedJoint(NamedTuple):
    """A fit of several outcomes. It is the only one in its file."""

    outcomes: list[int | str]
    correlation: np.ndarray
    posterior: dict[str, Any]
    diagnostics: dict[str, Any]


# The names of these classes and of their fields are the format. To rename one, migrate as `_from_format_1` does.
_CLASSES = {
    cls.__name__: cls
    for cls in (Saved, Learned, Draws, Resolution, Calibration, Trend, Regression, Feature, Levels, Form, NoisePrior)
} | {"SavedJoint": SavedJoint}


def write_fits(path: str | Path, fits: list[Saved] | list[SavedJoint], options: dict[str, Any]) -> None:
    """`options` are those of the command that made the fits, if one did."""
    arrays: list[np.ndarray] = []
    contents = {"format": FORMAT, "options": options, "fits": _encode(fits, arrays)}
    numbers = np.concatenate([array.ravel() for array in arrays], dtype="<f8")
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, contents=np.frombuffer(json.dumps(contents).encode(), np.uint8), numbers=numbers)


def read_fits(path: str | Path) -> tuple[list[Any], dict[str, Any]]:
    """What `write_fits` was given."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > _MOST_BYTES:
                raise ValueError("too large")
            contents = json.loads(archive["contents"].tobytes())
            if (version := contents["format"]) <= FORMAT:
                numbers = archive["numbers"]
                return _decode(contents["fits"], numbers, [0], version), contents["options"]
    except (
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        AttributeError,
        NotImplementedError,
        zipfile.BadZipFile,
        zlib.error,
    ):
        raise ValueError(f"{path} is damaged, or is not a saved fit") from None
    raise ValueError(f"{path} has format {version}, which is newer than this dpshrink reads; upgrade dpshrink")


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"type": "array", "shape": value.shape, "whole": value.dtype.kind == "i"}
    if isinstance(value, type):
        return {"type": "family", "name": value.name}  # type: ignore[attr-defined]
    if isinstance(value, Shape):
        return {"type": "shape", "name": value.name}
    if type(value) in _CLASSES.values():
        names = getattr(value, "_fields", None) or [
            field.name for field in dataclasses.fields(value) if field.metadata.get("saved", True)
        ]
        return {"type": type(value).__name__, "items": {name: _encode(getattr(value, name), arrays) for name in names}}
    if isinstance(value, dict):
        return {"type": "dict", "items": {name: _encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, tuple):
        return {"type": "tuple", "items": _encode(list(value), arrays)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, numbers: np.ndarray, cursor: list[int], version: int) -> Any:
    """Arrays lie end to end in `numbers`, in the order in which they are met."""
    if isinstance(value, list):
        return [_decode(item, numbers, cursor, version) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] == "array":
        start = cursor[0]
        cursor[0] += int(np.prod(value["shape"]))
        return numbers[start : cursor[0]].reshape(value["shape"]).astype(int if value["whole"] else float)
    if value["type"] == "shape":
        return SHAPES[value["name"]]
    if value["type"] == "family":
        return _family_named(value["name"])
    if value["type"] == "tuple":
        return tuple(_decode(value["items"], numbers, cursor, version))
    items = {name: _decode(item, numbers, cursor, version) for name, item in value["items"].items()}
    if version == 1:
        items = _from_format_1(value["type"], items)
    built = items if value["type"] == "dict" else _CLASSES[value["type"]](**items)
    if isinstance(built, Draws):
        built.check()  # kernels trust these indices
    return built


def _family_named(name: str) -> type[Family]:
    if name not in FAMILIES and name.isidentifier():
        with suppress(ImportError):
            import_module(f"dpshrink.families.{name}")
    return FAMILIES[name]


def _from_format_1(kind: str, items: dict[str, Any]) -> dict[str, Any]:
    """The fields of a class as format 2 has them."""
    if kind == "Form":
        name = {"normal": "student" if items["noise"] else "normal", "gamma": "poisson", "beta": "binomial"}
        return {"family": _family_named(name[items.pop("shape_name")]), "settings": items}
    if kind == "Resolution":
        calibration = Calibration(items.pop("blur"), items.pop("own_units"))
        items["calibration"] = calibration if calibration.blur > 0 else None
    if kind == "Regression":
        items["centre"] = np.zeros(items["coefficients"].size)
    if kind == "Learned":  # its bands were of G alone, beside the location and scale of each stratum of its units
        location, scale = items.pop("strata")
        bands = items["bands"] or items["doubt"] or items["estimate"]
        atoms, scales = location + scale * bands.atoms[:, None], scale * bands.scales[:, None]
        weights = np.repeat(bands.weights, scale.size) / scale.size
        items["bands"] = Draws(atoms.ravel(), weights, scales.ravel(), bands.starts * scale.size, bands.shape)
    return items
