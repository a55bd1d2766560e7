"""What a fit did, in plain words."""

from typing import NamedTuple

import numpy as np

from dpshrink.posterior.fit import Fit

_LISTED = 8  # groups named in a summary
_TESTED_UNITS = 5000
_THRESHOLD = 3.3  # two tests at this many standard errors raise one false alarm in 500


class Findings(NamedTuple):
    """Of one group."""

    name: str
    shrinkage: float
    diagnostics: dict
    dependence: str | None  # None if it cannot be told, "" if there is no sign of it


def examine(name: str, fit: Fit) -> Findings:
    z, se, mean = fit.data.z, fit.data.se, fit.mean[fit.data.used]
    centre = np.average(mean, weights=se**-2.0)
    before = np.abs(z - centre).sum()
    shrinkage = 1 - np.abs(mean - centre).sum() / before if before > 0 else 0.0
    return Findings(name, float(shrinkage), fit.diagnostics, se_dependence(fit))


def se_dependence(fit: Fit) -> str | None:
    """Under a common prior, each estimate's quantile in its own marginal is uniform, whatever its se."""
    step = -(-fit.data.z.size // _TESTED_UNITS)
    z, se = fit.data.z[::step], fit.data.se[::step]
    if z.size < 20 or np.ptp(se) == 0:
        return None
    quantile = fit.prior_draws.thinned(100).pooled().cdf(z, se)
    ordered = np.sort(se)
    rank = (ordered.searchsorted(se, "left") + ordered.searchsorted(se, "right")) / 2
    rank = (rank - rank.mean()) / rank.std()
    level = rank @ (quantile - 0.5) * np.sqrt(12 / z.size)
    spread = rank @ np.abs(quantile - 0.5) * np.sqrt(48 / z.size)
    found = [("higher" if level > 0 else "lower")] * int(abs(level) > _THRESHOLD)
    found += [("more spread out" if spread > 0 else "less spread out")] * int(abs(spread) > _THRESHOLD)
    return " and ".join(found)


def describe(method: str, counts: dict[str, int], groups: list[Findings], grouped: bool, signed: int) -> list[str]:
    meanings = {
        "missing": "lack an estimate or se, and have empty results",
        "exact": "have se 0, and keep their estimate",
        "prior_only": "have an infinite se, and get the fitted prior",
        "no_prior": "have an infinite se in a group with nothing to fit, and have empty results",
    }
    within = f" in {len(groups):,} groups" if grouped else ""
    lines = [f"Fitted {method} to {counts['ok']:,} of {sum(counts.values()):,} rows{within}."]
    lines += [f"{counts[status]:,} rows {meaning}." for status, meaning in meanings.items() if counts.get(status)]

    low, high = (f"{max(pick(group.shrinkage for group in groups), 0):.0%}" for pick in (min, max))
    lines.append(f"Shrinkage: the estimates lie {low if low == high else f'{low} to {high}'} closer to their centre.")

    if failed := sum(not group.diagnostics["converged"] for group in groups):
        lines.append(f"Not converged{f' in {failed} groups' if grouped else ''}.")
    else:
        key, label = ("kkt_gap", "KKT gap") if method == "npmle" else ("mc_error", "Monte Carlo error")
        worst = max(group.diagnostics[key] for group in groups)
        lines.append(f"Converged: the {label} is {'at most ' * grouped}{worst:.2g}.")
    notes = [(group.name, warning) for group in groups for warning in group.diagnostics["warnings"]]
    lines += _listed(
        [
            (name, note.replace("`max_work`", "--max-work").replace("`max_rounds` or `tolerance`", "--tolerance"))
            for name, note in notes
        ]
    )

    if dependent := [
        (g.name, f"less precise estimates are {g.dependence} than the model expects") for g in groups if g.dependence
    ]:
        lines.append("The estimates depend on their se, which a common prior assumes they do not. Consider --by.")
        lines += _listed(dependent)
    elif any(group.dependence is not None for group in groups):
        lines.append("No sign that the estimates depend on their se.")
    else:
        lines.append("Whether the estimates depend on their se cannot be told: too few rows, or one se for all.")
    lines.append(f"{signed:,} rows have a confident sign: svalue is at most 0.05.")
    return lines


def _listed(notes: list[tuple[str, str]]) -> list[str]:
    lines = [f"  {name}: {note}." if name else f"  {note[0].upper()}{note[1:]}." for name, note in notes[:_LISTED]]
    return lines + [f"  ...and {len(notes) - _LISTED} more."] * (len(notes) > _LISTED)
