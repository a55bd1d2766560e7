"""For the speed study: peers in R, and each method's distance from the exact answer to its own problem."""

import os
import shutil
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from dpshrink.estimators.dp import fit_dp
from dpshrink.estimators.npmle import PAPER_GRID, fit_npmle
from dpshrink.estimators.smooth_dp import fit_smooth_dp
from dpshrink.families.data import check_data
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.study.replicate import Sample

_REFERENCE_ERROR = 1e-4

# Each program reads z, se and `settings`, and sets `estimate` inside `timed`.
_FRAME = """
arguments <- commandArgs(TRUE)
numbers <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
settings <- as.numeric(arguments[-1]); n <- length(numbers) / 2; z <- numbers[1:n]; se <- numbers[-(1:n)]
timed <- function(work) seconds <<- sum(system.time(work)[1:2])
%s
writeBin(c(seconds, as.numeric(estimate)), arguments[1])
"""
_MIXSQP = """
library(mixsqp)
shrink <- function(z, se) {
  grid <- seq(min(z), max(z), length.out = settings[1])
  L <- exp(-0.5 * (outer(z, grid, "-") / se)^2)
  w <- mixsqp(L, control = list(verbose = FALSE))$x
  (L %*% (w * grid)) / (L %*% w)
}
invisible(shrink(head(z, 500), head(se, 500)))  # loads the packages that it needs
timed(estimate <- shrink(z, se))
"""
_NIMBLE = """
suppressMessages(library(nimble)); set.seed(settings[1])
code <- nimbleCode({
  alpha ~ dgamma(0.01, scale = 100)
  label[1:n] ~ dCRP(alpha, size = n)
  for (k in 1:30) atom[k] ~ dunif(-10, 10)
  for (i in 1:n) z[i] ~ dnorm(atom[label[i]], sd = se[i])
})
start <- list(alpha = 1, label = 1 + (z > 2), atom = c(0, 4, runif(28, -10, 10)))
model <- nimbleModel(code, list(n = n, se = se), list(z = z), start)
chain <- compileNimble(model, chain = buildMCMC(model, monitors = c("atom", "label"), print = FALSE))$chain
timed({
  draws <- runMCMC(chain, niter = settings[2] + settings[3], nburnin = settings[2], progressBar = FALSE)
  atoms <- draws[, paste0("atom[", 1:30, "]")]
  estimate <- sapply(1:n, function(i) mean(atoms[cbind(1:nrow(draws), draws[, paste0("label[", i, "]")])]))
})
"""


def mixsqp(z: Floats, se: Floats, grid: int = PAPER_GRID) -> Fit:
    """The NPMLE by R's mixsqp, with its default settings."""
    return _run_r("npmle", _MIXSQP, z, se, grid)


def nimble(z: Floats, se: Floats, seed: int, burn_in: int = 2000, sweeps: int = 10000) -> Fit:
    """The paper's model by R's nimble, with at most 30 clusters. Its compilation is not timed."""
    return _run_r("dp", _NIMBLE, z, se, seed, burn_in, sweeps)


def missing_peers() -> str | None:
    """Why the peers cannot run, if they cannot."""
    if _rscript() is None:
        return "R is not installed in .peers (conda env create --prefix .peers --file envs/peers.yaml)"
    return None


def numerical_error(fit: Fit, sample: Sample, most_units: int = 1000) -> float | None:
    """Σ ((estimate − exact) / se)², where a far more precise run of our own estimator stands for the exact."""
    if sample.z.size > most_units:
        return None
    return float(
        np.sum(((fit.mean - _reference(fit.method, sample.z.tobytes(), sample.se.tobytes())) / sample.se) ** 2)
    )


@lru_cache(maxsize=256)
def _reference(method: str, z_bytes: bytes, se_bytes: bytes) -> Floats:
    z, se = np.frombuffer(z_bytes), np.frombuffer(se_bytes)
    if method == "npmle":
        return fit_npmle(z, se, grid=PAPER_GRID, tolerance=1e-9).mean
    if method == "smooth-dp":
        return fit_smooth_dp(z, se, tolerance=_REFERENCE_ERROR, max_work=2).mean
    return fit_dp(z, se, support=(-10, 10), tolerance=_REFERENCE_ERROR, max_work=2).mean


def _rscript() -> str | None:
    return shutil.which("Rscript", path=Path(os.getenv("DPSHRINK_PEERS", ".peers"), "bin").absolute())


def _run_r(method: str, program: str, z: Floats, se: Floats, *settings: int) -> Fit:
    rscript = _rscript()
    if rscript is None:
        raise RuntimeError(missing_peers())
    with tempfile.TemporaryDirectory() as folder:
        script, numbers = Path(folder, "peer.R"), Path(folder, "numbers")
        script.write_text(_FRAME % program)
        np.concatenate([z, se]).tofile(numbers)
        path = f"{Path(rscript).parent}{os.pathsep}{os.environ['PATH']}"  # nimble needs the environment's compiler
        subprocess.run([rscript, script, numbers, *map(str, settings)], check=True, env=os.environ | {"PATH": path})
        result = np.fromfile(numbers)
    return Fit(method, check_data(z, se), mean=result[1:], diagnostics={"cpu_seconds": result[0]})
