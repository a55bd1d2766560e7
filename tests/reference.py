"""Values computed independently of this project, and helpers for comparing with Monte Carlo output."""

from functools import cache

import numpy as np
from scipy import stats

from dpshrink import Fit
from dpshrink.summaries.learned import Learned

# Posteriors summed over all partitions.
# fmt: off
EXACT = {
    "one unit near the edge": {
        "data": ([9.4], 1.0),
        "model": {"support": (-10, 10), "alpha": 1.0},
        "mean": [8.940853],
        "sd": [0.716726],
        "clusters_pmf": [1.0],
        "log_marginal": -3.316286,
    },
    "fixed alpha": {
        "data": ([-1.3, -0.4, 0.1, 0.3, 0.9, 1.4, 2.8, 3.6, 4.4, 9.5], 1.0),
        "model": {"support": (-10, 10), "alpha": 1.0},
        "mean": [-0.066781, 0.147682, 0.259716, 0.313528, 0.552713, 0.919803, 2.726495, 3.325449, 3.627426, 8.985955],
        "sd": [0.772562, 0.659945, 0.681433, 0.709514, 0.879613, 1.112511, 1.231486, 0.957681, 0.90882, 0.704998],
        "clusters_pmf": [0.0, 0.003719, 0.450023, 0.39152, 0.130433, 0.022093, 0.002096, 0.000113, 3e-06, 0.0],
        "log_marginal": -28.358259,
    },
    "hyperprior": {
        "data": ([-1.3, -0.4, 0.1, 0.3, 0.9, 1.4, 2.8, 3.6, 4.4, 9.5], 1.0),
        "model": {"support": (-10, 10), "alpha": {"shape": 0.01, "scale": 100}},
        "mean": [-0.394226, 0.029174, 0.238455, 0.327484, 0.652238, 1.045711, 2.698253, 3.368292, 3.839021, 8.987274],
        "sd": [0.956821, 0.784688, 0.777796, 0.794887, 0.917852, 1.083702, 1.171249, 0.987791, 0.986503, 0.702923],
        "clusters_pmf": [0.0, 0.003524, 0.221153, 0.244102, 0.193834, 0.134833, 0.088823, 0.057763, 0.036886, 0.019081],
        "log_marginal": -31.521612,
    },
    "nearly one cluster": {
        "data": ([-1.3, -0.4, 0.1, 0.3, 0.9, 1.4, 2.2, 3.6], 1.0),
        "model": {"support": (-10, 10), "alpha": {"shape": 0.01, "scale": 100}},
        "mean": [0.823766, 0.832829, 0.837172, 0.838978, 0.845192, 0.851944, 0.867206, 0.902912],
        "sd": [0.408134, 0.382615, 0.376071, 0.374505, 0.373599, 0.378723, 0.405183, 0.509989],
        "clusters_pmf": [0.971782, 0.01864, 0.006168, 0.002141, 0.00078, 0.000306, 0.000131, 5.1e-05],
        "log_marginal": -18.863947,
    },
    "beyond the support": {
        "data": ([-13.0, -10.5, -0.2, 0.4, 8.7, 11.2, 14.0], 1.0),
        "model": {"support": (-10, 10), "alpha": {"shape": 0.01, "scale": 100}},
        "mean": [-9.759611, -9.68852, -0.019449, 0.219449, 9.401612, 9.75161, 9.799827],
        "sd": [0.224837, 0.341064, 0.84891, 0.84891, 0.759591, 0.269887, 0.18796],
        "clusters_pmf": [0.0, 0.0, 0.39665, 0.305091, 0.173998, 0.08754, 0.036721],
        "log_marginal": -42.644908,
    },
    "unequal se": {
        "data": ([-2.1, -0.3, 0.0, 0.2, 0.25, 1.9, 3.3, 5.0, 5.4],
                 [2.0, 0.3, 1.0, 0.2, 0.5, 3.0, 0.7, 1.5, 0.4]),
        "model": {"support": (-10, 10), "alpha": {"shape": 0.01, "scale": 100}},
        "mean": [-0.293572, 0.002682, 0.051807, 0.080854, 0.072838, 1.496029, 3.811818, 4.739646, 5.229796],
        "sd": [1.234166, 0.221155, 0.387821, 0.171449, 0.227653, 2.251408, 0.935539, 1.118149, 0.443499],
        "clusters_pmf": [0.0, 0.227099, 0.359969, 0.212534, 0.106177, 0.051153, 0.025072, 0.012579, 0.005417],
        "log_marginal": -26.713914,
    },
    "narrow support": {
        "data": ([-2.5, -0.6, 0.2, 0.9, 1.1, 3.0], 1.0),
        "model": {"support": (-1, 2), "alpha": 0.5},
        "mean": [-0.339549, -0.013974, 0.296064, 0.619301, 0.705381, 1.182537],
        "sd": [0.503418, 0.691703, 0.781315, 0.785982, 0.772429, 0.584929],
        "clusters_pmf": [0.080351, 0.472022, 0.346079, 0.091161, 0.009999, 0.000388],
        "log_marginal": -13.531685,
    },
    "alpha at its marginal maximum likelihood": {
        "data": ([-1.3, -0.4, 0.1, 0.3, 0.9, 1.4, 2.8, 3.6, 4.4, 9.5], 1.0),
        "model": {"support": (-10, 10), "alpha": 2.64525},
        "mean": [-0.319504, 0.066657, 0.250031, 0.329296, 0.630478, 1.014958, 2.683858, 3.349221, 3.799153, 8.987491],
        "sd": [0.90012, 0.748828, 0.753645, 0.774327, 0.90697, 1.083155, 1.1847, 0.983606, 0.957881, 0.702437],
        "clusters_pmf": [0.0, 0.00048, 0.153743, 0.353819, 0.311805, 0.139709, 0.035054, 0.004999, 0.000379, 1.2e-05],
        "log_marginal": -27.965859,
    },
}

# Summed over all permutations.
ORACLE_Z = [-0.7, 0.2, 1.1, 1.6, 2.2, 2.9, 0.5, 3.8]
ORACLES = [
    {
        "means": [0.0, 0.0, 0.0, 0.0, 0.0, 3.0, 3.0, 3.0],
        "separable": [0.00244667, 0.03599824, 0.45916998, 1.34246386, 2.49149974, 2.92685032, 0.08701732, 2.99496952],
        "equivariant": [0.00046707, 0.00694802, 0.10297971, 0.45475681, 2.48701209, 2.93513154, 0.01708234, 2.99562242],
    },
    {
        "means": [-1.0, 0.0, 0.0, 0.0, 2.0, 2.0, 3.0, 3.0],
        "separable": [-0.25163835, 0.10973544, 1.03902446, 1.70570281, 2.24443247, 2.56363067, 0.33364022, 2.78250924],
        "equivariant": [-0.53982009, -0.13711131, 0.51075056, 1.54357713, 2.1795221, 2.60438585,
                         0.00119307, 2.83750269],
    },
]

# Table 1 over 1,000 replicates. (nonzero, signal): the mean and sd of loss, then of regret.
TABLE1 = {
    "bnp": {
        (5, 3): (40.83, 8.51, 14.63, 8.63),
        (5, 4): (34.22, 23.03, 12.67, 15.98),
        (5, 5): (14.98, 14.13, 3.77, 4.96),
        (5, 7): (3.45, 5.51, 2.6, 3.4),
        (50, 3): (152.15, 24.85, 4.72, 4.92),
        (50, 4): (103.31, 29.05, 3.98, 4.71),
        (50, 5): (49.3, 26.31, 3.29, 4.48),
        (50, 7): (6.2, 10.0, 2.6, 3.31),
        (500, 3): (448.86, 44.44, 4.17, 4.76),
        (500, 4): (278.88, 47.61, 3.33, 4.16),
        (500, 5): (120.82, 41.18, 2.89, 3.92),
        (500, 7): (11.92, 16.66, 2.95, 4.32),
    },
    "npmle": {
        (5, 3): (32.93, 10.22, 6.73, 6.0),
        (5, 4): (28.5, 14.61, 6.95, 6.29),
        (5, 5): (17.76, 14.25, 6.55, 6.76),
        (5, 7): (7.02, 7.14, 6.17, 6.32),
        (50, 3): (155.11, 25.48, 7.68, 6.91),
        (50, 4): (106.93, 29.42, 7.6, 7.79),
        (50, 5): (52.96, 26.41, 6.95, 7.22),
        (50, 7): (11.14, 11.74, 7.54, 7.6),
        (500, 3): (452.59, 44.64, 7.9, 7.24),
        (500, 4): (282.75, 48.14, 7.19, 7.45),
        (500, 5): (125.22, 41.86, 7.29, 7.25),
        (500, 7): (17.3, 17.84, 8.32, 8.68),
    },
    "oracle": {
        (5, 3): (26.2, 8.8, 0.0, 0.0),
        (5, 4): (21.55, 13.46, 0.0, 0.0),
        (5, 5): (11.21, 13.12, 0.0, 0.0),
        (5, 7): (0.85, 5.23, 0.0, 0.0),
        (50, 3): (147.43, 24.38, 0.0, 0.0),
        (50, 4): (99.33, 28.94, 0.0, 0.0),
        (50, 5): (46.01, 26.13, 0.0, 0.0),
        (50, 7): (3.6, 10.06, 0.0, 0.0),
        (500, 3): (444.7, 44.44, 0.0, 0.0),
        (500, 4): (275.56, 47.61, 0.0, 0.0),
        (500, 5): (117.93, 41.31, 0.0, 0.0),
        (500, 7): (8.98, 16.33, 0.0, 0.0),
    },
}
# fmt: on


def assert_within_monte_carlo_error(runs, truth, slack=0.0):
    """`runs` has a row per seed. Fails by chance once in 10,000 times. `slack` is a stated bias."""
    runs = np.asarray(runs)
    critical = stats.t.isf(1e-4 / (2 * runs[0].size), len(runs) - 1)
    allowed = critical * runs.std(axis=0, ddof=1) / np.sqrt(len(runs)) + slack
    np.testing.assert_array_less(np.abs(runs.mean(axis=0) - truth), allowed + 1e-6)


def noisy(means, se=1.0, seed=0):
    return means + se * np.random.default_rng(seed).standard_normal(len(means))


def spiked(n, nonzero, signal, seed=0):
    return noisy(np.where(np.arange(n) < nonzero, float(signal), 0.0), seed=seed)


def unblurred(fit):
    """The posterior of the model itself, without the allowance for resolution."""
    return Fit(fit.method, fit.data, Learned(fit.prior_draws))


@cache
def base_on_a_grid(base, locations=200, scales=16):
    """θ, τ and the chance of each pair, by Gauss-Legendre quadrature of a base measure."""
    t, t_weights = np.polynomial.legendre.leggauss(locations)
    free = base.lower + (base.upper - base.lower) * (t + 1) / 2
    density = t_weights * stats.cauchy.pdf(free, base.centre, base.spread)
    u, u_weights = np.polynomial.legendre.leggauss(scales)
    edges = np.array(base.log_scale_edges)
    tau = np.append(0, np.exp(edges[:-1, None] + np.diff(edges)[:, None] * (u + 1) / 2))
    tau_chance = np.append(1 - base.wide_share, base.wide_share * np.outer(base.segment_chances, u_weights / 2))
    pinned = np.where(tau == 0, base.pinned_points, base.pinned_wide)
    chance = np.vstack([pinned, np.outer(density / density.sum(), 1 - pinned)]) * tau_chance
    theta, tau = np.meshgrid(np.append(base.null, free), tau, indexing="ij")
    return theta[chance > 0], tau[chance > 0], chance[chance > 0]


def draw_from_base(base, rng, size):
    theta, tau, chance = base_on_a_grid(base, 1000, 40)
    chosen = rng.choice(chance.size, size, p=chance)
    return theta[chosen], tau[chosen]


def covered(fit, means):
    lower, upper = fit.interval()
    return (lower <= means) & (means <= upper)
