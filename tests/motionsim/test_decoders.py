import json

import numpy as np
import pytest
from matplotlib import pyplot

from likelihoods import motion_energy_bank, open_bank
from likelihoods.bank import precision
from likelihoods.curves import FlatCurves
from likelihoods.motion_energy import recipes
from motionsim import (
    DotField,
    FilterBank,
    InputError,
    Setup,
    check_rotatable,
    decoder,
    dot_energy,
    movie_energy,
    plot,
    population_vector,
    preset,
    profile,
    render,
    winner_take_all,
)
from motionsim.circular import COS, difference
from motionsim.filtering import rotation
from motionsim.filtering.decoders import DECODERS
from motionsim.filtering.profiles import PROFILES
from motionsim.parallel import cluster
from tests.reference.observers import decoded_curves

BUILT_IN = ["population-vector", "winner-take-all", "template"]
TEMPLATE = FilterBank(decoder="template")


@pytest.fixture(autouse=True)
def forget_plugins():
    yield
    DECODERS.pop("mine", None)
    PROFILES.pop("mine", None)


@pytest.mark.parametrize("name", BUILT_IN)
def test_still_dots_carry_no_direction(name):
    field, filters = DotField(speed=0), FilterBank(decoder=name)
    assert np.isnan(filters.decode(filters.respond(field.simulate(0.5, samples=50)), field)).all()
    bank = motion_energy_bank(field, filters, [0, 0.5], samples=600)
    assert bank.summary()["resultant_length"][1] < 0.002
    assert set(np.histogram(bank.evidence[1], 6, (0, 360))[0]) <= {98, 99, 100, 101, 102}
    for noise in (False, True):
        still, incoherent = (
            decoded_curves(bank, level, 0.1 if noise else None) for level in (0.5, 0)
        )
        assert isinstance(still, FlatCurves) and isinstance(incoherent, FlatCurves)


def test_ties_favour_neither_side():
    responses = np.ones((4, 8, 1, 1))
    responses[0, [7, 0]] = responses[1, [1, 5]] = responses[2, 2] = 2
    assert winner_take_all(responses) == pytest.approx([337.5, np.nan, 90, np.nan], nan_ok=True)
    assert population_vector(responses) == pytest.approx([337.5, np.nan, 90, np.nan], nan_ok=True)
    assert (
        "No direction is favoured" in plot.population(responses[1]).get_legend_handles_labels()[1]
    )
    pyplot.close("all")


@pytest.mark.parametrize(
    "changes",
    [
        {"directions": 2},
        {"directions": 3},
        {"directions": 4},
        {"directions": 4, "pooling": "centre", "output": "amplitude"},
        {"directions": 4, "decoder": "winner-take-all"},
    ],
    ids=str,
)
def test_a_bank_that_cannot_be_rotated_is_refused(changes):
    with pytest.raises(InputError, match=r"Raise filters\.directions"):
        motion_energy_bank(filters=FilterBank(**changes), samples=100)


def test_a_lopsided_profile_is_refused():
    @profile("mine")
    def tilted(along, across, peak, filters):
        return PROFILES["gabor"](along + 0.1 * across, across - 0.1 * along, peak, filters)

    with pytest.raises(InputError, match="mirror-symmetric"):
        check_rotatable(DotField(), FilterBank(profile="mine"))


@pytest.mark.parametrize(
    "setup",
    [
        preset("laquitaine2018-code"),
        Setup(filters=FilterBank(directions=8)),
        Setup(filters=FilterBank(pooling="tiles")),
        Setup(DotField(edge="square")),
    ],
)
def test_sound_settings_may_be_rotated(setup):
    check_rotatable(setup.dots, setup.filters)


def test_templates_are_mean_responses_to_coherent_dots():
    mean = FilterBank().respond(DotField().simulate(1, 52, samples=1000)).mean(axis=0)
    assert rotation.templates_for(DotField(), TEMPLATE)[52] == pytest.approx(mean, rel=0.06)
    assert TEMPLATE.decode(mean) == pytest.approx(52, abs=1)


def test_the_template_decoder_maximises_the_correlation_between_degrees():
    templates = rotation.templates_for(DotField(), TEMPLATE).reshape(360, -1)
    fine = np.fft.irfft(np.fft.rfft(templates, axis=0), 7200, axis=0)
    responses = FilterBank().respond(DotField().simulate(0.06, 200, samples=8))
    slow = [np.argmax([np.corrcoef(r.ravel(), t)[0, 1] for t in fine[::2]]) / 10 for r in responses]
    assert np.abs(difference(TEMPLATE.decode(responses), slow)).max() < 0.06


def test_dots_and_their_movie_use_the_same_templates():
    dots = DotField(speed=6).simulate(1, 70)
    expected = TEMPLATE.decode(TEMPLATE.respond(dots), dots.field)[0]
    assert dot_energy(dots, TEMPLATE).direction == pytest.approx(expected, abs=0.1)
    movie = movie_energy(render(dots)[0], 30, 100, TEMPLATE, dots=dots.field)
    assert movie.direction == pytest.approx(expected, abs=0.5)
    with pytest.raises(InputError, match=r"dots\.speed"):
        TEMPLATE.decode(movie.responses, DotField(speed=0))


def test_a_saved_template_bank_adds_noise_to_every_response(tmp_path, monkeypatch):
    base = motion_energy_bank(coherences=[0.24], samples=3000)
    monkeypatch.setattr(recipes, "_responses", None)
    motion_energy_bank(filters=TEMPLATE, coherences=[0.24], samples=3000).save(tmp_path / "b.h5")
    responses = base.responses[0]
    baseline = FilterBank().respond(DotField().simulate(0, samples=500)).mean()
    noisy = responses + 0.3 * baseline * np.random.default_rng(0).normal(size=responses.shape)
    clean, expected = TEMPLATE.decode(responses), np.cos(np.radians(TEMPLATE.decode(noisy))).mean()
    monkeypatch.setattr(rotation, "_templates", None)
    bank = open_bank(tmp_path / "b.h5")
    assert np.abs(difference(bank.evidence[0], clean)).max() < 1e-3
    assert decoded_curves(bank, 0.24, 0.3).weights[0, 0] @ COS == pytest.approx(expected, abs=0.04)
    assert expected < bank.summary()["mean_cosine"][0] - 0.15


def test_opposite_reports_are_errors_beyond_135_degrees():
    assert precision(np.array([0, 134, 136, 180, 224, 226, 300, 359]))["opposite_share"] == 3 / 8


def test_an_edited_decoder_gives_a_new_bank():
    for channel in (0, 1):
        decoder("mine")(lambda responses, at=channel: population_vector(responses[..., at, None]))
        bank = motion_energy_bank(filters=FilterBank(decoder="mine"), samples=100)
        expected = population_vector(bank.responses[..., channel, None])
        assert bank.evidence == pytest.approx(expected)
    del DECODERS["mine"]
    assert decoded_curves(open_bank(bank.path), 0.24).weights[0, 0] @ COS > 0.8
    with pytest.raises(InputError, match=r"filters\.decoder"):
        decoded_curves(open_bank(bank.path), 0.24, 0.1)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda responses, more: 0, {}, r"Expected function\(responses\)"),
        (lambda responses: 0.0, {}, "for 5 samples"),
        (lambda responses: np.random.default_rng().random(5), {}, "not repeatable"),
        (lambda r: population_vector(r[..., :1]), {"sums_channels": True}, "channels apart"),
    ],
)
def test_a_faulty_decoder_is_refused_when_it_registers(function, options, message):
    with pytest.raises(InputError, match=message):
        decoder("mine", **options)(function)
    assert "mine" not in DECODERS


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda along, across: along, "Expected function"),
        (lambda *given: 1j * PROFILES["gabor"](*given), "real, finite"),
        (lambda along, *rest: PROFILES["gabor"](-along, *rest), "positive `along`"),
        (lambda along, across, *rest: PROFILES["gabor"](along, 0 * across, *rest), "fade"),
    ],
)
def test_a_faulty_profile_is_refused_when_it_registers(function, message):
    with pytest.raises(InputError, match=message):
        profile("mine")(function)


@pytest.mark.parametrize("name", list(PROFILES))
def test_our_own_profiles_pass_the_same_checks(name):
    profile("mine")(PROFILES[name])


def test_the_command_takes_templates_from_the_dots_settings(command, tmp_path):
    dots = DotField(speed=12).simulate(0.3, [40, 250])
    np.save(tmp_path / "d.npy", dots.xy)
    changes = "--set", "filters.decoder=template", "--set", "dots.speed=12"
    listed = json.loads(command("energy", "d.npy", "--frame-rate", 100, "--json", *changes))
    expected = dot_energy(dots, TEMPLATE).direction
    assert [each["direction"] for each in listed] == pytest.approx(expected, abs=1e-3)


def test_plugins_work_on_a_cluster_that_has_not_seen_them(tmp_path):
    distributed = pytest.importorskip("distributed")
    profile("mine")(lambda *given: PROFILES["gabor"](*given))
    decoder("mine")(lambda responses: population_vector(responses**2))
    filters, dots = FilterBank(profile="mine", decoder="mine"), DotField().simulate([0.2, 0.5])
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, dashboard_address=None
        ) as local,
        cluster(local.scheduler_address),
    ):
        bank = motion_energy_bank(filters=filters, samples=100, cache=tmp_path)
        directions = dot_energy(dots, filters).direction
    assert bank.evidence == pytest.approx(population_vector(bank.responses**2))
    assert directions == pytest.approx(dot_energy(dots, filters).direction)
