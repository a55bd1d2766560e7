"""Two units: the NPMLE's rule has a kink, which no Bayes rule has (Propositions 3.5 and 4.4)."""

import numpy as np
from matplotlib.figure import Figure

from dpshrink.estimators.exact_dp import exact_dp
from dpshrink.estimators.npmle import fit_npmle
from dpshrink.figures.panels import curve, finish, styles
from dpshrink.plots.style import PAGE, looks
from dpshrink.study.summaries import Results


def two_units(results: Results, alpha: float = 1.0) -> Figure:
    """Left: each rule at z = (−t, t). Right: the simulated risks against the gap between the two means."""
    results = results.along()
    figure = Figure(figsize=(PAGE, 2.7))
    rule, risk = figure.subplots(1, 2)
    t = np.linspace(0, 3, 121)
    estimates = {
        "NPMLE": [fit_npmle([-x, x], tolerance=1e-9).mean[1] for x in t],
        "DP": [exact_dp([-x, x], support=(-10, 10), alpha=alpha).mean[1] for x in t],
        "Z": t,
    }
    rule.axvspan(0, 1, color="#EEEEEE", linewidth=0)
    rule.text(0.5, 2.6, "NPMLE collapses\nto the mean", ha="center", fontsize=7)
    for label, values in estimates.items():
        rule.plot(t, values, markevery=20, **looks(estimates)[label])
    rule.set(xlabel="$t$, for the data $z = (-t, t)$", ylabel=r"estimate of $\mu_2$")
    for method, own in results.summary.groupby("method", sort=False):
        curve(risk, own["gap"], own["loss"], own["loss_se"], log=False, **styles(results)[method])
    risk.set(xlabel=r"$\mu_2 - \mu_1$", ylabel="summed squared error")
    return finish(figure, "")
