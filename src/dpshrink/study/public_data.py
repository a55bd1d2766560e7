"""Public tables as a scenario. Their truth is unknown, so later data or a known label scores the estimates."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.study.replicate import Sample, Truth

FOLDER = Path("public_data")
SOURCES = {
    "brown_2005.csv": "Brown (2008), from the R package rvalues",
    "efron_morris_1970.csv": "Efron and Morris (1975), from the Julia package Empirikos",
    "chetty_hendren_covariates.csv": "Chetty and Hendren (2018), from the repository of the R package ebci",
    "golden_spike.csv": "Choe et al. (2005), from the R package st",
}
_LEAST_AT_BATS = 11  # as in Brown (2008)
_ZONE_COVARIATES = [
    *("stayer25", "cs_race_bla", "poor_share", "cs00_seg_inc", "gini", "frac_middleclass", "score_r"),
    *("scap_ski90pcm", "crime_violent", "cs_fam_wkidsinglemom", "log_pop_density"),
]
Table = Literal["brown", "efron-morris", "zones-first", "zones-second", "spike-in"]


class HeldOut(NamedTuple):
    """Independent estimates of the same means, and how much each counts."""

    z: Floats
    se: Floats
    weight: Floats


def missing() -> str | None:
    """Why the scenario cannot run here, if it cannot."""
    absent = [f"{name} ({source})" for name, source in SOURCES.items() if not (FOLDER / name).is_file()]
    return f"{FOLDER}/ lacks {'; '.join(absent)}" if absent else None


def public(table: Table, covariates: bool) -> Truth:
    """A public table. The raw estimates stand in for the truth, so only the metrics of this file mean anything."""
    readers = {"brown": _brown, "efron-morris": _efron_morris, "spike-in": _spike_in}
    fields = readers[table]() if table in readers else _zones(*((1, 2) if table == "zones-first" else (2, 1)))
    return Truth(fields["z"], oracle=fields["z"], **fields if covariates else fields | {"covariates": None})


def held_out_error(fit: Fit, sample: Sample) -> float | None:
    """The weighted Σ [(later − estimate)² − later se²], which is unbiased for the loss, over the raw estimates'."""
    if not isinstance(later := sample.extras, HeldOut):
        return None
    ours, raw = (np.sum(later.weight * ((later.z - estimate) ** 2 - later.se**2)) for estimate in (fit.mean, sample.z))
    return float(ours / raw)


def ranking(fit: Fit, sample: Sample) -> dict[str, float] | None:
    """For the units that truly differ: the area under the ROC curve, and how many are among as many top ranks."""
    if isinstance(differs := sample.extras, HeldOut):
        return None
    lfsr = fit.lfsr() if fit.has_prior else fit.diagnostics.get("columns", {}).get("lfsr")
    found = {}
    for name, score in ({"size": np.abs(fit.mean)} | ({} if lfsr is None else {"lfsr": -lfsr})).items():
        wins = stats.mannwhitneyu(score[differs], score[~differs]).statistic
        found[f"auc_by_{name}"] = wins / differs.sum() / (~differs).sum()
        found[f"top_by_{name}"] = differs[np.argsort(-score, kind="stable")[: differs.sum()]].sum()
    return found


def _arcsine_root(hits: Any, at_bats: Any) -> tuple[Floats, Floats]:
    """Brown's transform of a batting average, and its standard error."""
    hits, at_bats = np.asarray(hits, float), np.asarray(at_bats, float)
    return np.arcsin(np.sqrt((hits + 0.25) / (at_bats + 0.5))), 0.5 / np.sqrt(at_bats.clip(1))


def _brown() -> dict[str, Any]:
    rows = pd.read_csv(FOLDER / "brown_2005.csv")
    rows = rows[rows["midseasonAB"] >= _LEAST_AT_BATS]
    z, se = _arcsine_root(rows["midseasonH"], rows["midseasonAB"])
    hits, at_bats = rows["TotalH"] - rows["midseasonH"], rows["TotalAB"] - rows["midseasonAB"]
    later = HeldOut(*_arcsine_root(hits, at_bats), 1.0 * (at_bats >= _LEAST_AT_BATS).to_numpy())
    return {"z": z, "se": se, "covariates": rows[["Pitcher"]].to_numpy(float), "extras": later}


def _efron_morris() -> dict[str, Any]:
    rows = pd.read_csv(FOLDER / "efron_morris_1970.csv")
    z, se = _arcsine_root(rows["Hits"], rows["AtBats"])
    later = _arcsine_root(rows["SeasonHits"] - rows["Hits"], rows["SeasonAtBats"] - rows["AtBats"])
    return {"z": z, "se": se, "extras": HeldOut(*later, np.ones(z.size))}


def _zones(fitted: int, scoring: int) -> dict[str, Any]:
    names = [f"{kind}25_split{half}" for half in (fitted, scoring) for kind in ("theta", "se")]
    rows = pd.read_csv(FOLDER / "chetty_hendren_covariates.csv").dropna(subset=names)
    z, se, later, later_se = rows[names].to_numpy().T
    covariates = rows[_ZONE_COVARIATES].to_numpy()
    return {"z": z, "se": se, "covariates": covariates, "extras": HeldOut(later, later_se, later_se**-2)}


def _spike_in() -> dict[str, Any]:
    rows = pd.read_csv(FOLDER / "golden_spike.csv")
    z, se, df, mean, spiked = rows[["derived_estimate", "derived_se", "df", "derived_mean", "spiked"]].to_numpy().T
    return {"z": z, "se": se, "df": df, "covariates": mean[:, None], "extras": spiked == 1}
