"""Which observer is commonest among people (Stephan et al. 2009; Rigoux et al. 2014)."""

import numpy as np
from scipy.special import digamma, expit, gammainc, gammaln, logsumexp, softmax, xlogy

from motionsim.circular import Array

_STEP = 0.04  # in the square root of a gamma variable, whose spread is about 0.5 for any shape
_ROUNDS = 10_000


def _exceedance(counts: Array) -> Array:
    """Each part's chance of being the largest in a Dirichlet distribution."""
    roots = np.arange(_STEP, np.sqrt(counts.max()) + 6, _STEP)
    shapes, x = counts[:, None], roots**2
    below = np.log(np.maximum(gammainc(shapes, x), 1e-300))
    density = (shapes - 1) * np.log(x) - x - gammaln(shapes)
    areas = np.exp(density + below.sum(axis=0) - below) @ roots
    return areas / areas.sum()


def protected_exceedance(log_evidence: Array) -> Array:
    """Each observer's chance of being the commonest, allowing that all may be equally common.

    Args:
        log_evidence: In nats, as (subject, observer).

    Returns:
        A probability for each observer. They sum to 1.
    """
    logs = log_evidence - log_evidence.max(axis=1, keepdims=True)
    counts = np.ones(size := logs.shape[1])
    for _ in range(_ROUNDS):
        shares = softmax(logs + digamma(counts), axis=1)
        before, counts = counts, 1 + shares.sum(axis=0)
        if np.abs(counts - before).max() < 1e-9:
            break
    alike = (logsumexp(logs, axis=1) - np.log(size)).sum()
    unlike = (shares * logs - xlogy(shares, shares)).sum()
    unlike += gammaln(counts).sum() - gammaln(counts.sum()) + gammaln(size)
    risk = expit(alike - unlike)
    return (1 - risk) * _exceedance(counts) + risk / size
