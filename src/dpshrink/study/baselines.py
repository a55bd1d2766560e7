"""The estimator that does not shrink."""

from dpshrink.numerics.jit import Floats


def unshrunk(z: Floats) -> Floats:
    return z
