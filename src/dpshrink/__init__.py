"""Shrinkage of many normal means by the Dirichlet-process posterior mean, the NPMLE and their benchmarks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpshrink.estimators.assemble import ConvergenceWarning as ConvergenceWarning
    from dpshrink.estimators.dp import fit_dp as fit_dp
    from dpshrink.estimators.exact_dp import exact_dp as exact_dp
    from dpshrink.estimators.linear import fit_normal as fit_normal
    from dpshrink.estimators.linear import james_stein as james_stein
    from dpshrink.estimators.npmle import fit_npmle as fit_npmle
    from dpshrink.estimators.oracles import bayes_rule as bayes_rule
    from dpshrink.estimators.oracles import equivariant_oracle as equivariant_oracle
    from dpshrink.estimators.oracles import separable_oracle as separable_oracle
    from dpshrink.estimators.smooth_dp import fit_smooth_dp as fit_smooth_dp
    from dpshrink.families.binomial import Binomial as Binomial
    from dpshrink.families.poisson import Poisson as Poisson
    from dpshrink.families.selection import Selection as Selection
    from dpshrink.joint.fit import JointFit as JointFit
    from dpshrink.joint.fit import fit_joint as fit_joint
    from dpshrink.loading import load as load
    from dpshrink.posterior.fit import Fit as Fit
    from dpshrink.priors.concentration import GammaPrior as GammaPrior
    from dpshrink.priors.mixture import Mixture as Mixture

__version__ = "0.3.1"

# The estimators that tables and the config name, and their functions.
METHODS = {"smooth-dp": "fit_smooth_dp", "dp": "fit_dp", "npmle": "fit_npmle"}

# Names load on first use, so that `dpshrink --help` does not wait for numba.
_HOMES = {
    "Binomial": "families.binomial",
    "ConvergenceWarning": "estimators.assemble",
    "Fit": "posterior.fit",
    "GammaPrior": "priors.concentration",
    "JointFit": "joint.fit",
    "Mixture": "priors.mixture",
    "Poisson": "families.poisson",
    "Selection": "families.selection",
    "bayes_rule": "estimators.oracles",
    "equivariant_oracle": "estimators.oracles",
    "exact_dp": "estimators.exact_dp",
    "fit_dp": "estimators.dp",
    "fit_joint": "joint.fit",
    "fit_normal": "estimators.linear",
    "fit_npmle": "estimators.npmle",
    "fit_smooth_dp": "estimators.smooth_dp",
    "james_stein": "estimators.linear",
    "load": "loading",
    "separable_oracle": "estimators.oracles",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dpshrink' has no attribute {name!r}")
    return getattr(import_module(f"dpshrink.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
