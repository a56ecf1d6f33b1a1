"""Sets of curves, beside sums over every piece of evidence and beside closed forms."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import softmax

from likelihoods import vector
from likelihoods.curves import MatrixCurves, Queries, grid, shifted, shifts
from likelihoods.vector import FINE, ROUGH, Clouds, log_mixture, ring_curves
from motionsim import InputError
from motionsim.circular import COS, DEGREES, SIN, log_normalise, log_von_mises, mean_direction
from observers.pipeline.senses import sensory_direction
from tests.reference import observers as reference

FLAT = log_von_mises(0, [0.0])
PRIORS = {
    "flat": FLAT,
    "centred": log_von_mises(0, [1.5]),
    "axial": log_normalise(2 * COS[2 * DEGREES % 360])[None],
    "several": log_von_mises([200, 33, 310], [0.7, 4, 12]),
}


def ask(curves, read_out, log_priors, stimuli, directions):
    """Percepts (stimulus, prior, direction, bin)."""
    stimulus, prior, direction = np.meshgrid(
        stimuli, np.arange(len(log_priors)), directions, indexing="ij"
    )
    queries = Queries(log_priors, prior.ravel(), stimulus.ravel(), direction.ravel())
    masses = curves.answer(lambda curves, queries: getattr(curves, read_out)(queries), queries)
    return masses.reshape(*stimulus.shape, 360)


@pytest.fixture(params=["every bin", "skipping bins"])
def tolerance(request, monkeypatch):
    """Sums that skip bins are near the full ones. Without that, only rounding is left."""
    if request.param == "skipping bins":
        return 1e-6
    monkeypatch.setattr(shifts, "widest_step", lambda curvature, _: np.ones(len(curvature), int))
    return 1e-12


def round_clouds(*means):
    return Clouds(np.array(means, float), np.ones(len(means)), np.ones(len(means)))


def between_bins(curve, positions):
    """A periodic curve at any positions, from the cubic through the four nearest bins."""
    lower = np.floor(positions).astype(int)
    nodes = (-1, 0, 1, 2)
    return sum(
        curve[(lower + node) % 360]
        * np.prod([(positions - lower - k) / (node - k) for k in nodes if k != node], axis=0)
        for node in nodes
    )


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("period", [360, 180])
@pytest.mark.parametrize("skew", [0, 0.3])
def test_warped_percepts_are_sums_over_all_the_evidence(prior, period, skew, tolerance):
    shape = COS + skew * SIN[2 * DEGREES % 360]
    logs = log_normalise(np.outer([25, 150], shape))
    warp, directions = sensory_direction(period, 0.6), [0, 17, 45, 203, 359]
    curves = shifted(logs).warped(warp)
    means, samples = (ask(curves, r, PRIORS[prior], [0, 1], directions) for r in ("mean", "sample"))
    for stimulus, which, place in np.ndindex(means.shape[:3]):
        posteriors = between_bins(logs[stimulus], DEGREES[:, None] - warp) + PRIORS[prior][which]
        met = between_bins(np.exp(logs[stimulus]), DEGREES - warp[directions[place]])
        slow = reference.shared_between_bins(reference.means(posteriors), met)
        assert means[stimulus, which, place] == pytest.approx(slow, abs=tolerance)
        slow = met @ softmax(posteriors, axis=1)
        assert samples[stimulus, which, place] == pytest.approx(slow, abs=tolerance)


@pytest.mark.parametrize("read_out", ["mode", "mean"])
@pytest.mark.parametrize("prior", ["flat", "centred", "axial"])
@pytest.mark.parametrize("spacing", [ROUGH, 0.3])
def test_symmetry_changes_nothing_on_warped_rings(read_out, prior, spacing, monkeypatch):
    curves = ring_curves(round_clouds(2, 5), np.ones(2) / 2, spacing)
    arguments = curves.warped(sensory_direction(360, -0.4)), read_out, PRIORS[prior], [0, 1], [20]
    with_symmetry = ask(*arguments)
    monkeypatch.setattr(type(arguments[0]), "_symmetry", lambda *_: grid.Symmetry())
    # Evidence exactly opposite to a prior has twin modes, and rounding picks one.
    assert with_symmetry == pytest.approx(ask(*arguments), abs=1e-9 if prior == "flat" else 1e-4)


@pytest.mark.parametrize("read_out", ["peak", "mode", "mean", "sample"])
def test_shifted_curves_are_a_matrix_of_shifts(read_out, tolerance):
    log_density = log_normalise(6 * COS + 2 * SIN[2 * DEGREES % 360])
    matrix = MatrixCurves(log_density[DEGREES - DEGREES[:, None]])
    arguments = read_out, PRIORS["several"], [0], np.arange(0, 360, 19)
    assert ask(shifted(log_density[None]), *arguments) == pytest.approx(
        ask(matrix, *arguments), abs=tolerance
    )


@pytest.mark.parametrize("read_out", ["mode", "mean"])
def test_queries_on_rings_do_not_depend_on_their_company(read_out, monkeypatch):
    curves = ring_curves(round_clouds(0.5, 3, 14), np.array([0.5, 0.5, 0]), 0.3)
    directions = np.arange(3, 360, 31)
    together = ask(curves, read_out, PRIORS["several"], [0, 1, 2], directions)
    assert together.sum(axis=-1) == pytest.approx(1, abs=1e-7)
    alone = ask(curves, read_out, PRIORS["several"][1:2], [2], directions[5:6])
    assert alone[0, 0, 0] == pytest.approx(together[2, 1, 5], abs=1e-10)
    monkeypatch.setattr(grid, "_ANGLES_AT_ONCE", 1)
    in_pieces = ask(curves, read_out, PRIORS["several"], [0, 1, 2], directions)
    assert in_pieces == pytest.approx(together, abs=1e-10)


def test_a_statistic_must_be_finite():
    queries = Queries(FLAT, *np.zeros((3, 1), int))
    with pytest.raises(InputError, match="gave the direction nan"):
        shifted(log_von_mises(0, [3.0])).read(lambda p: np.nan * mean_direction(p), queries)


def test_a_mixture_is_the_sum_of_its_gaussians():
    generator = np.random.default_rng(0)
    clouds, shares = Clouds(*generator.uniform(0.3, 4, (3, 2, 3))), np.array([[1, 0, 3], [1, 1, 2]])
    x, y = generator.normal(0, 3, (2, 4, 5))
    mean, along, across, share = (values[..., None, None] for values in (*clouds, shares))
    terms = share * np.exp(-(((x - mean) / along) ** 2 + (y / across) ** 2) / 2) / (along * across)
    assert log_mixture(clouds, shares, x, y) == pytest.approx(np.log(terms.sum(axis=1)))


@pytest.mark.parametrize(
    "cloud", [(1e-9, 1, 1), (0.7, 1, 1), (6, 1, 1), (30, 1, 1), (3, 2, 0.7), (-2, 0.5, 1)], ids=str
)
def test_the_direction_of_a_vector_keeps_its_precision_in_the_tails(cloud):
    mean, along, across = cloud

    def density(degrees):
        def on_ray(length):
            x, y = length * COS[degrees], length * SIN[degrees]
            return length * np.exp(-(((x - mean) / along) ** 2 + (y / across) ** 2) / 2)

        return quad(on_ray, 0, 50, points=[0.1, 1, abs(mean)], epsabs=0, epsrel=1e-12)[0]

    actual = Clouds(*np.reshape(cloud, (3, 1, 1))), np.ones((1, 1))
    curves = ring_curves(round_clouds(1), np.ones(1), FINE, actual)
    masses, bins = ask(curves, "peak", FLAT, [0], [0]).ravel(), [0, 1, 20, 89, 90, 135, 180, 300]
    slow = np.array([density(degrees) for degrees in bins])
    assert masses[bins] / masses[0] == pytest.approx(slow / slow[0], rel=1e-9, abs=0)
    assert masses.sum() == pytest.approx(1)


def test_the_direction_of_a_mixture_is_the_sum_over_its_rings():
    clouds = Clouds(np.array([[0.5, 4], [2, -1]]), np.array([[1, 2], [0.6, 1]]), np.ones((2, 2)))
    actual = clouds, np.array([[0.3, 0.7], [0.9, 0.1]])
    curves = ring_curves(round_clouds(1, 2), np.ones(2) / 2, FINE, actual)
    assert curves.peaks == pytest.approx(curves.weights.sum(axis=0), abs=1e-7)


def test_the_peak_of_round_clouds_needs_no_rings(monkeypatch):
    monkeypatch.delattr(vector, "rings")
    means = np.append(0, np.geomspace(1e-3, 1e6, 99))
    curves = ring_curves(round_clouds(*means), np.resize([0, 0.02], 100), FINE)
    masses = ask(curves, "peak", FLAT, np.arange(100), [40])[:, 0, 0]
    assert masses[0] == pytest.approx(1 / 360) and masses[-1, 40] == 1
    assert masses.min() >= 0 and (np.diff(curves.kappas()) >= 0).all()
    warped = ask(curves.warped(sensory_direction(360, 0.5)), "peak", FLAT, np.arange(100), [40])
    assert warped.sum(axis=-1) == pytest.approx(1)


def test_a_cloud_that_moves_backward_peaks_opposite_to_its_vector():
    backward, forward = (ring_curves(round_clouds(m), np.ones(1), FINE) for m in (-2, 2))
    assert backward.peaks == pytest.approx(forward.peaks, abs=1e-6)


@pytest.mark.parametrize("read_out", ["peak", "mode", "mean", "sample"])
@pytest.mark.parametrize("spread", [0, 0.4])
@pytest.mark.parametrize("anisotropy", [None, 0.5])
def test_a_shown_trial_does_not_depend_on_the_others(read_out, spread, anisotropy):
    vectors = np.array([1 + 0.5j, 0, -0.3 + 2j, 40 - 9j, 5000j])

    def percepts(vectors, clouds, shares):
        curves = ring_curves(clouds, np.array(shares), FINE, shown=(vectors, spread))
        if anisotropy:
            curves = curves.warped(sensory_direction(360, anisotropy))
        return ask(curves, read_out, PRIORS["several"][1:2], np.arange(len(vectors)), [70])

    # The trials together also show a stimulus that the observer does not expect.
    together = percepts(vectors, round_clouds(1, 3, 40), [0.5, 0.5, 0])
    assert together.sum(axis=-1) == pytest.approx(1, abs=1e-7)
    for trial in range(len(vectors)):
        (alone,) = percepts(vectors[[trial]], round_clouds(1, 3), [0.5, 0.5])
        assert alone == pytest.approx(together[trial], abs=1e-12)
