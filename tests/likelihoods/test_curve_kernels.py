"""The compiled read-outs, beside argmax and sums."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from likelihoods.curves.kernels import CurveTable, means, modes
from motionsim.circular import DEGREES, difference, log_von_mises
from tests.reference import observers as reference

STRENGTHS = st.sampled_from([1e-3, 0.3, 5, 200, 1e5])


def curves_and_priors(seed, evidence, prior):
    """Two rings of 40 two-peaked curves (ring, bin, curve), and five priors."""
    generator = np.random.default_rng(seed)
    peaks, second = generator.uniform(0, 2 * np.pi, (2, 2, 1, 40))
    angles = np.radians(DEGREES)[:, None]
    logs = evidence * (np.cos(angles - peaks) + 0.6 * np.cos(2 * (angles - second)))
    logs[1] *= 0.01
    logs -= logs.max(axis=1, keepdims=True)
    return logs, log_von_mises(generator.integers(360, size=5), prior * generator.random(5))


@given(st.integers(0, 1000), STRENGTHS, STRENGTHS)
def test_modes_are_the_highest_peaks(seed, evidence, prior):
    logs, priors = curves_and_priors(seed, evidence, prior)
    slow = [[reference.modes(ring.T + each) for ring in logs] for each in priors]
    fast = modes(CurveTable.of_matrices(logs), priors)
    assert np.abs(difference(fast, slow)).max() < 1e-3


@given(st.integers(0, 1000), STRENGTHS, STRENGTHS, st.sampled_from([np.float32, np.float64]))
def test_means_are_those_of_the_posteriors(seed, evidence, prior, precision):
    logs, priors = curves_and_priors(seed, max(evidence, 0.3), prior)
    logs = logs.astype(precision)
    slow = [[reference.means(ring.T + each) for ring in logs] for each in priors]
    fast = means(CurveTable.of_matrices(logs), priors)
    assert np.abs(difference(fast, slow)).max() < 0.05
