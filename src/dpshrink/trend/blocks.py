"""Choose the blocks of a regression that the data support, and how much to shrink each.

A block's coefficients are independent N(0, v). With the log-likelihood taken as a quadratic, each block's evidence has
a closed form given the others, and v is set where that is highest (Tipping and Faul, 2003). A block enters only if its
evidence pays its `price`, which stands for the prior odds against it.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, Ints

_SIGNAL_RATIOS = np.geomspace(1e-2, 1e12, 57)  # v times the block's largest information
_FOLLOWER_PRICE = 0.3  # of a block whose family has entered; tuned on `dependence`


class Block(NamedTuple):
    columns: Ints
    family: str  # the line and the curve of one variable are a family
    price: float


def choose_variances(information: Floats, pull: Floats, blocks: list[Block]) -> Floats:
    """Each column's prior variance, 0 if it is left out, for the log-likelihood pull·β − β·information·β / 2."""
    chosen: dict[int, float] = {}
    for _ in range(len(blocks)):
        for at in list(chosen):  # those that have entered answer to the newcomer first
            del chosen[at]
            profit, variance = _profits(information, pull, blocks, chosen, [at])[0]
            if profit > 0:
                chosen[at] = variance
        waiting = [at for at in range(len(blocks)) if at not in chosen]
        profits = _profits(information, pull, blocks, chosen, waiting)
        if not waiting or max(profits)[0] <= 0:
            break
        chosen[waiting[profits.index(max(profits))]] = max(profits)[1]
    return _by_column(blocks, chosen, pull.size)


def evidence(information: Floats, pull: Floats) -> tuple[float, float]:
    """The highest log Bayes factor of one block against none, and the variance that gives it."""
    precisions, axes = np.linalg.eigh(information)
    return diagonal_evidence(precisions, pull @ axes)


def diagonal_evidence(precisions: Floats, pulls: Floats) -> tuple[float, float]:
    """The same, for coefficients whose estimates are independent."""
    if not precisions.max() > 0:
        return 0.0, 0.0
    real = precisions > 1e-9 * precisions.max()
    precisions, squares = precisions[real], pulls[real] ** 2
    variances = _SIGNAL_RATIOS[:, None] / precisions.max()
    gains = np.sum(squares * variances / (1 + variances * precisions) - np.log1p(variances * precisions), axis=1) / 2
    return float(gains.max()), float(variances[gains.argmax(), 0])


def given(information: Floats, pull: Floats, others: np.ndarray, precision: Floats) -> tuple[Floats, Floats]:
    """The information and pull that are left when the `others`, of this prior precision, are integrated out."""
    own = information[np.ix_(others, others)]
    own = own + np.diag(precision + 1e-9 * own.diagonal() + 1e-300)
    response = np.linalg.solve(own, information[others])
    return information - information[:, others] @ response, pull - pull[others] @ response


def _profits(
    information: Floats, pull: Floats, blocks: list[Block], chosen: dict[int, float], candidates: list[int]
) -> list[tuple[float, float]]:
    """Each candidate's evidence less its price, and its variance."""
    variances = _by_column(blocks, chosen, pull.size)
    information, pull = given(information, pull, np.flatnonzero(variances), 1 / variances[variances > 0])
    families, profits = {blocks[at].family for at in chosen}, []
    for columns, family, price in (blocks[at] for at in candidates):
        gain, variance = evidence(information[columns[:, None], columns], pull[columns])
        profits.append((gain - (_FOLLOWER_PRICE if family in families else price), variance))
    return profits


def _by_column(blocks: list[Block], chosen: dict[int, float], size: int) -> Floats:
    variances = np.zeros(size)
    for at, variance in chosen.items():
        variances[blocks[at].columns] += variance
    return variances
