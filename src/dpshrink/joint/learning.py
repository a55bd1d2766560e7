"""Learn a joint prior: weigh a dictionary of normals, and add fitted ones while they earn their parameters.

The constants are tuned on the study `joint`, with other seeds than it reports.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.joint.atoms import LADDER, at_each_size, dictionary, sizes, subsets
from dpshrink.joint.free_normals import LEAST_MEMBERS, Fitted, candidates, fitted_to, has_members, improved, simplified
from dpshrink.joint.normals import MOST_LOG, Cells, Normal, conditional, log_density
from dpshrink.numerics.jit import Floats, Ints

_LEARNED_CELLS = 200_000  # the prior of a larger table is learned from a sample
_PSEUDO_UNITS = 2.0  # spread over the atoms, so that none is ruled out
_FAR_WEIGHT = 1e-7  # of each atom that is wider than any estimate, so that a far new unit keeps its own
_PSEUDO_NULLS, _PSEUDO_EFFECTS = 0.5, 0.5  # for each atom and outcome, in learning its hidden nulls
_LEAST_SHARE = 0.003  # of a unit, for an atom to learn its hidden nulls from it
_OPTIMISM = 5.0  # of the estimated risk, for each atom that the data chose
_MOST_FITTED = 12
_PRICE = 1.5  # of a parameter, in log likelihood; Akaike's is 1, and a search needs more
_SCORING_STEPS = 6
_WEIGHING_STEPS, _QUICK_WEIGHING_STEPS = 200, 15
_POWERS, _POWER_PRICE = (0.0, 0.25, 0.5, 0.75, 1.0), 4.0  # with which effects may grow with the se; in log likelihood
_POWER_CELLS, _UNEVEN = 20_000, 0.2  # that the power is learned from; and the least sd of log se for it to matter
_LONE, _NOISE = 3.0, 3.0  # a lone unit is so many times as far out as the few next to it, and as so many se
_TRIAL_WEIGHTS = (0.02, 0.1)  # at which a candidate is scored; it starts at the last


class Prior(NamedTuple):
    """A mixture of normals. Signs also allow that an effect is 0 where its atom has none that are."""

    atoms: list[Normal]
    weights: Floats
    hidden_nulls: Floats  # outcomes × atoms: the chance of that


def learn_power(cells: Cells, rng: np.random.Generator) -> float:
    """That with which a unit's effects grow with its se: the likeliest under a dictionary, if that pays its price."""
    if cells.log_noise(typical := cells.typical_se()).std() < _UNEVEN:
        return 0.0
    cells, merits = _sample_of(cells, _POWER_CELLS, rng), []
    for power in _POWERS:
        own = cells.divided(np.exp(power * cells.log_noise(typical)))
        likelihoods, offsets = scaled(log_densities(own, dictionary(own, fitted_to(own, _SCORING_STEPS).atom)))
        merits.append(np.sum(np.log(weigh(likelihoods) @ likelihoods) + offsets) - _POWER_PRICE * (power > 0))
    return _POWERS[np.argmax(merits)]


def learn(cells: Cells, rng: np.random.Generator) -> tuple[Prior, float]:
    """Return the prior, and by how much its estimated risk is below that of each outcome apart."""
    cells = _sample_of(cells, _LEARNED_CELLS, rng)
    typical, variances = cells.typical_se(), sizes(cells)
    fixed = dictionary(cells, fitted_to(cells, _SCORING_STEPS).atom)
    atoms, logs, weights = _with_useful_subsets(cells, fixed)
    for atom, _ in _search(cells, logs, weights, rng):
        atoms += [atom, *at_each_size(0 * typical, [atom.second_moment], typical, variances)]
    likelihoods = scaled(np.vstack([logs, log_densities(cells, atoms[len(logs) :])]))[0]
    weights = weigh(likelihoods, np.append(weights, np.full(len(atoms) - len(logs), 1 / len(atoms))))

    units, chosen, shares = _thinned(shares_of(likelihoods, weights), rng)
    means, spreads, null_ratios = conditionals(cells, atoms, units, chosen)
    firsts = np.searchsorted(units, np.arange(cells.units))
    gain = -_OPTIMISM * (len(atoms) - len(fixed))
    for at, (z, inverse_se) in enumerate(zip(cells.z, cells.inverse_se, strict=True)):
        margins = [(0, variance * typical[at] ** 2) for variance in (0, *variances)]
        margins += [(mean[at], covariance[at, at]) for mean, covariance in atoms if mean[at]]
        errors = np.add.reduceat(shares * _errors(z[units], means[at], spreads[at]), firsts, axis=1)
        gain += _risk_apart(z, inverse_se, np.array(margins)) - stein_risk(errors, inverse_se)

    far = at_each_size(0 * typical, [np.diag(typical**2)], typical, LADDER[variances[-1] < LADDER])
    hidden = [_hidden_nulls(ratios, shares, units, chosen, len(atoms + far)) for ratios in null_ratios]
    return Prior(atoms + far, np.append(weights, np.full(len(far), _FAR_WEIGHT)), np.array(hidden)), gain


def log_densities(cells: Cells, atoms: list[Normal]) -> Floats:
    """Atoms × units."""
    result = np.empty((len(atoms), cells.units))
    for row, atom in zip(result, atoms, strict=True):
        row[:] = log_density(cells, atom)
    return result


def scaled(logs: Floats) -> tuple[Floats, Floats]:
    """Likelihoods whose largest is 1 for each unit, and the logs taken off. None is small enough to slow arithmetic."""
    offsets = logs.max(axis=0)
    values = logs - offsets
    return np.exp(values.clip(-MOST_LOG, out=values), out=values), offsets


def weigh(likelihoods: Floats, start: Floats | None = None, steps: int = _WEIGHING_STEPS) -> Floats:
    """The mode of the weights under a Dirichlet prior, by EM."""
    count = len(likelihoods)
    weights = np.full(count, 1 / count) if start is None else start
    for _ in range(steps):
        weights = weights * (likelihoods @ (1 / (weights @ likelihoods))) + _PSEUDO_UNITS / count
        weights /= weights.sum()
    return weights


def shares_of(likelihoods: Floats, weights: Floats) -> Floats:
    """Each atom's share of each unit's posterior."""
    return weights[:, None] * likelihoods / (weights @ likelihoods)


def conditionals(cells: Cells, atoms: list[Normal], units: Ints, chosen: Ints) -> Floats:
    """The `conditional` of each of these `units`, given the atom that is `chosen` for it."""
    result = np.empty((3, len(cells.z), units.size))
    for index in np.unique(chosen):
        own = np.flatnonzero(chosen == index)
        result[:, :, own] = conditional(cells.take(units[own]), atoms[index])
    return result


def stein_risk(errors: Floats, inverse_se: Floats) -> float:
    """Stein's estimate of Σ (μ̂ − μ)² / se², but for a constant, from the posterior means of μ − z and its square.

    It is Σ ((μ̂ − z)² + 2 Var μ) / se² under any prior and any correlation of the noise.
    """
    return float((2 * errors[1] - errors[0] ** 2) @ inverse_se**2)


def _errors(z: Floats, means: Floats, variances: Floats) -> Floats:
    return np.array([means - z, (means - z) ** 2 + variances])


def _risk_apart(z: Floats, inverse_se: Floats, normals: Floats) -> float:
    """Of one outcome alone, under the best mixture of normals with these means and variances."""
    mean, variance = normals.T[:, :, None]
    spread = 1 + variance * inverse_se**2
    likelihoods = scaled(-0.5 * (((z - mean) * inverse_se) ** 2 / spread + np.log(spread)))[0]
    shares = shares_of(likelihoods, weigh(likelihoods))
    return stein_risk((shares * _errors(z, z + (mean - z) / spread, variance / spread)).sum(axis=1), inverse_se)


def _sample_of(cells: Cells, most_cells: int, rng: np.random.Generator) -> Cells:
    """Units that have a cell: at random, but with some for every outcome. Lone far ones are a last resort."""
    order = rng.permutation(np.flatnonzero(cells.inverse_se.any(axis=0)))
    is_lone = _is_lone(cells)[order]
    order, usual = order[np.argsort(is_lone, kind="stable")], min(np.sum(~is_lone), most_cells // len(cells.z))
    of_each = [order[row[order] > 0][:LEAST_MEMBERS] for row in cells.inverse_se]
    return cells.take(np.unique(np.concatenate([order[:usual], *of_each])))


def _is_lone(cells: Cells) -> np.ndarray:
    """Such a unit would shape a normal by itself, which a saved fit would give away. The widest atoms serve it."""
    medians = np.array([np.median(z[row > 0]) for z, row in zip(cells.z, cells.inverse_se, strict=True)])
    precision = np.minimum(cells.inverse_se, 1 / cells.typical_se()[:, None])
    distances = np.max(np.abs(cells.z - medians[:, None]) * precision, axis=0)
    return distances > _LONE * np.sort(distances)[-LEAST_MEMBERS:][0].clip(_NOISE)


def _thinned(shares: Floats, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """Units, atoms and their shares. Slight ones are raised or dropped at random, which keeps their sum."""
    least = np.minimum(_LEAST_SHARE * rng.random(shares.shape), shares.max(axis=0) / 2)
    units, chosen = np.nonzero((shares > least).T)
    kept = shares[chosen, units].clip(_LEAST_SHARE)
    return units, chosen, kept / np.bincount(units, kept)[units]


def _hidden_nulls(null_ratios: Floats, shares: Floats, units: Ints, chosen: Ints, atoms: int) -> Floats:
    """Of one outcome, by EM. No dictionary holds every set of outcomes, so a wide atom stands in for many."""
    chances = np.full(atoms, _PSEUDO_NULLS / (_PSEUDO_NULLS + _PSEUDO_EFFECTS))
    for _ in range(_QUICK_WEIGHING_STEPS):
        null, real = shares * (own := chances[chosen]) * null_ratios, shares * (1 - own)
        total = np.bincount(units, null + real)[units]
        nulls, effects = (np.bincount(chosen, part / total, atoms) for part in (null, real))
        chances = (nulls + _PSEUDO_NULLS) / (nulls + _PSEUDO_NULLS + effects + _PSEUDO_EFFECTS)
    return chances


def _with_useful_subsets(cells: Cells, atoms: list[Normal]) -> tuple[list[Normal], Floats, Floats]:
    """Add those that take a unit or more, if together they earn Akaike's price. Give log densities and weights too."""
    offered, count = atoms + subsets(cells), len(atoms)
    likelihoods = scaled(logs := log_densities(cells, offered))[0]
    without, weights = weigh(likelihoods[:count]), weigh(likelihoods)
    used = count + np.flatnonzero(weights[count:] * cells.units > 1)
    if np.log((weights @ likelihoods) / (without @ likelihoods[:count])).sum() <= used.size:
        return list(atoms), logs[:count], without
    kept = [*range(count), *used]
    return [offered[at] for at in kept], logs[kept], weights[kept] / weights[kept].sum()


def _search(cells: Cells, fixed: Floats, weights: Floats, rng: np.random.Generator) -> list[Fitted]:
    """Add the most promising candidate and refit all the added ones, until that no longer pays."""
    offered = candidates(cells, rng)
    offers = log_densities(cells, [atom for atom, _ in offered])
    prices = _PRICE * np.array([parameters for _, parameters in offered])
    fitted: list[Fitted] = []
    likelihoods, offsets = scaled(fixed)
    density = np.log(weights @ likelihoods) + offsets
    best = density.sum()
    while len(fitted) < min(_MOST_FITTED, len(offered)):
        gains = [(np.logaddexp(0, offers - density + np.log(w)) - w).sum(axis=1) for w in _TRIAL_WEIGHTS]
        chosen = int((np.max(gains, axis=0) - prices).argmax())
        prices[chosen] = np.inf
        start = np.append((1 - _TRIAL_WEIGHTS[-1]) * weights, _TRIAL_WEIGHTS[-1])
        trial, weights, shares, density = _refit(cells, fixed, [atom for atom, _ in (*fitted, offered[chosen])], start)
        value = density.sum() - _PRICE * sum(parameters for _, parameters in trial)
        if value <= best or not has_members(cells, shares):
            break
        fitted, best = trial, value
    return fitted


def _refit(
    cells: Cells, fixed: Floats, atoms: list[Normal], weights: Floats
) -> tuple[list[Fitted], Floats, Floats, Floats]:
    """EM for these atoms beside the `fixed` ones. Return them, all weights, their shares and the log densities."""
    base, offsets = scaled(fixed)
    likelihoods, own = np.vstack([base, np.empty((len(atoms), offsets.size))]), slice(len(fixed), None)

    def reweigh(atoms: list[Normal], weights: Floats, steps: int) -> tuple[Floats, Floats]:
        likelihoods[own] = np.exp((log_densities(cells, atoms) - offsets).clip(-MOST_LOG, MOST_LOG))
        weights = weigh(likelihoods, weights, steps)
        return weights, weights[own, None] * likelihoods[own] / (weights @ likelihoods)

    for _ in range(_SCORING_STEPS):
        weights, shares = reweigh(atoms, weights, _QUICK_WEIGHING_STEPS)
        atoms = [improved(cells, atom, share) for atom, share in zip(atoms, shares, strict=True)]
    fitted = [simplified(cells, atom, share) for atom, share in zip(atoms, shares, strict=True)]
    weights, shares = reweigh([atom for atom, _ in fitted], weights, 2 * _QUICK_WEIGHING_STEPS)
    return fitted, weights, shares, np.log(weights @ likelihoods) + offsets
