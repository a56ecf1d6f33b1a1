import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ive

from motionsim import circular


@given(st.floats(-1e4, 1e4))
def test_wrapping_never_gives_360(angle):
    assert 0 <= circular.wrap(angle) < 360
    assert 0 <= circular.wrap(-1e-15) < 360
    assert -180 <= circular.difference(angle, 10) < 180


@pytest.mark.parametrize("kappa", [0, 1e-9, 0.5, 40, 700, 1e6])
def test_von_mises_sums_to_one_at_any_concentration(kappa):
    masses = circular.von_mises(225, kappa)
    assert masses.sum() == pytest.approx(1)
    assert masses[225] == masses.max()


@given(st.floats(0.01, 1000))
def test_resultant_length_follows_the_bessel_ratio_and_inverts(kappa):
    length = circular.resultant_length(circular.von_mises(30, kappa))
    assert length == pytest.approx(ive(1, kappa) / ive(0, kappa))
    assert circular.kappa_from_resultant(length) == pytest.approx(kappa, rel=1e-4)


def test_histogram_shares_mass_across_the_seam():
    counts = circular.histogram([359.75, 10])
    assert (counts[359], counts[0], counts[10], counts.sum()) == (0.25, 0.75, 1, 2)


def test_rotation_is_anticlockwise():
    assert circular.rotate(np.eye(360)[5], [10, -10]).argmax(axis=1).tolist() == [15, 355]
