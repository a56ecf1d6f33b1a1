import json

import h5py
import numpy as np
import pytest
from scipy.stats import chisquare

from likelihoods import motion_energy_bank, open_bank, per_dot_bank
from likelihoods.motion_energy import recipes
from likelihoods.motion_energy.density import Density
from motionsim import DotField, FilterBank, InputError, population_vector
from motionsim.circular import COS, histogram, von_mises
from tests.reference.observers import THETA, decoded_curves, log_von_mises


def test_the_default_bank_has_the_reference_mean_cosines(energy_bank):
    summary = energy_bank.summary()
    error = np.hypot(summary["mean_cosine_se"], [0.005, 0.003, 0.001])
    assert (np.abs(summary["mean_cosine"] - [0.585, 0.846, 0.950]) < 3 * error).all()
    assert energy_bank.path.stat().st_size + per_dot_bank().path.stat().st_size < 100e6


def test_plain_h5py_reads_a_bank(energy_bank):
    with h5py.File(energy_bank.path) as file:
        assert (file.attrs["format_version"], file.attrs["kind"], file.attrs["seed"]) == (
            1,
            "motion-energy",
            0,
        )
        assert json.loads(file.attrs["settings"])["dots"]["speed"] == 2.8
        assert file["coherence"][:].tolist() == [0.06, 0.12, 0.24]
        assert file["responses"].shape == (3, 20000, 24, 2, 2)
        assert file["evidence"][1, :9] == pytest.approx(population_vector(file["responses"][1, :9]))
    assert (energy_bank.dots, energy_bank.filters) == (DotField(), FilterBank())


@pytest.mark.parametrize("build", [motion_energy_bank, per_dot_bank])
def test_a_bank_does_not_depend_on_jobs_or_on_other_coherences(build, tmp_path):
    one, two = (build(samples=1100, jobs=jobs, cache=tmp_path / str(jobs)) for jobs in (1, 2))
    assert one.path.read_bytes() == two.path.read_bytes()
    assert np.array_equal(build(coherences=[0.12], samples=1100).evidence[0], one.evidence[1])
    assert not np.array_equal(build(samples=1100, seed=1).evidence, one.evidence)


def test_changing_the_decoder_or_the_noise_reuses_the_responses(energy_bank, monkeypatch):
    monkeypatch.setattr(recipes, "_responses", None)
    winner = motion_energy_bank(filters=FilterBank(decoder="winner-take-all"))
    assert np.array_equal(winner.responses, energy_bank.responses)
    assert set(np.unique(winner.evidence)) <= set(range(0, 360, 15))
    masses = decoded_curves(winner, 0.12).weights[0, 0]
    assert np.abs(np.diff(masses, 2)).max() < 0.01 * masses.max()  # no spike at each filter
    assert decoded_curves(winner, 0.12, 5).weights[0, 0].max() < masses.max()


@pytest.mark.parametrize("noise", [0, 0.037, 0.3])
def test_noise_is_added_to_every_response(energy_bank, noise):
    responses = energy_bank.responses[2]
    baseline = FilterBank().respond(DotField().simulate(0, samples=500)).mean()
    noisy = responses + noise * baseline * np.random.default_rng(0).normal(size=responses.shape)
    expected = np.cos(np.radians(population_vector(noisy))).mean()
    assert decoded_curves(energy_bank, 0.24, noise).weights[0, 0] @ COS == pytest.approx(
        expected, abs=0.02
    )


@pytest.mark.parametrize("kappa", [0.5, 8, 400])
def test_the_density_is_smooth_positive_and_near_the_truth(kappa):
    generator = np.random.default_rng(0)
    samples = np.degrees(generator.vonmises(0, generator.choice([kappa, kappa / 4], 20000)))
    masses = np.exp(Density(histogram(samples)).log_masses)
    truth = (von_mises(0, kappa) + von_mises(0, kappa / 4)) / 2
    assert masses.min() > 0 and np.allclose(masses, masses[-THETA])
    assert np.abs(masses - truth).sum() / 2 < 0.02
    assert np.diff(masses[:181]).max() < 1e-4 * masses.max()


def test_a_given_smoothing_is_a_kernel_estimate():
    counts = histogram([10, 350] * 500)
    expected = (von_mises(10, 40) + von_mises(350, 40)) / 2
    assert np.exp(Density(counts, smoothing=40).log_masses) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kappa", [0.1, 1.7, 200])
def test_per_dot_curves_are_the_product_over_dots(dot_bank, kappa):
    with h5py.File(dot_bank.path) as file:
        draws, signal_counts = file["draws"][1], file["signal_count"][1]
    is_signal = np.arange(328) < signal_counts[:, None]
    cumulative = np.cumsum(np.exp(log_von_mises(180, kappa)))
    dots = np.where(
        is_signal, (np.searchsorted(cumulative, (draws + 0.5) / 2**16) - 180) % 360, draws
    )
    mixture = 0.12 * np.exp(log_von_mises(0, kappa)) + 0.88 / 360
    assert chisquare(np.bincount(dots.ravel(), minlength=360), mixture * dots.size).pvalue > 1e-3
    slow = np.log(mixture[dots[:20, :, None] - THETA]).sum(axis=1)
    assert dot_bank.log_likelihoods(0.12, kappa, 20) == pytest.approx(
        slow - slow.max(axis=1, keepdims=True), abs=1e-3
    )


def test_the_per_dot_bank_follows_the_dot_count(dot_bank):
    few = per_dot_bank(DotField(count=40), samples=1000)
    generator = np.random.default_rng(0)
    for bank, count in ((few, 40), (dot_bank, 328)):
        is_signal = generator.random((1000, count)) < 0.12
        dots = np.rint(np.degrees(generator.vonmises(0, 2.0 * is_signal))).astype(int) % 360
        kernel = np.log(0.12 * np.exp(log_von_mises(0, 2)) + 0.88 / 360)[THETA[:, None] - THETA]
        counts = np.array([np.bincount(each, minlength=360) for each in dots])
        cosines = COS[(counts @ kernel).argmax(axis=1)]
        row = bank.summary().query("coherence == 0.12 and kappa_dot == 2").iloc[0]
        assert abs(row["mean_cosine"] - cosines.mean()) < 4 * cosines.std() / np.sqrt(1000)
    assert open_bank(few.path).settings == {"dots": {"count": 40}}


@pytest.mark.parametrize("build", [motion_energy_bank, per_dot_bank])
@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"samples": 10**9}, "limit"),
        ({"samples": 0}, "too small"),
        ({"coherences": [12]}, "from 0 to 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_unsound_requests_are_refused(build, request_, message):
    with pytest.raises(InputError, match=message):
        build(**request_)
