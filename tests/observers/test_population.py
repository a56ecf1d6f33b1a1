from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

from likelihoods import Population, motion_energy_bank
from motionsim import DotField, FilterBank, InputError
from motionsim.circular import DEGREES, difference, mean_direction
from observers import Observer, fit, paper_design, read_trials, recover
from observers.model.model import Model
from tests.reference import further
from tests.reference.observers import log_von_mises, shared_between_bins

VALUES = {
    "sensitivity": {0.06: 1.2, 0.12: 2.5, 0.24: 7},
    "kappa_evidence": {0.06: 2, 0.12: 9, 0.24: 300},
    "noise": 0.05, "gain": 20, "exponent": 1.1, "anisotropy": -0.7, "tail": 0.3,
    "kappa_cardinal": 3,
    "kappa_prior": 3, "p_opposite": 0.2, "kappa_motor": 60, "lapse": 0.02,
}  # fmt: skip


def table_for(observer, trials, values=VALUES):
    levels = {"prior": trials.levels("prior"), "stimulus": trials.levels("coherence")}
    rows = []
    for parameter in observer.structure.suited_to(trials).parameters:
        value = values[parameter.name]
        for level in levels.get(parameter.per, [""]):
            rows.append(
                (parameter.name, str(level), value[level] if isinstance(value, dict) else value)
            )
    return pd.DataFrame(rows, columns=["parameter", "condition", "value"])


def showing(directions, coherences=(0.06, 0.12, 0.24), **options):
    table = pd.DataFrame({"direction": directions, "coherence": coherences})
    return read_trials(table.assign(estimate=7, prior="a", prior_mean=100), **options)


@pytest.mark.parametrize(
    "name",
    [
        "sensory+vector",
        "switching+population",
        "bayes-map+vector+tailed",
        "bayes-mean+population+cardinal",
        "bayes-sampling+vector+power-law",
        "switching-posterior+population+opposite",
        "sensory+efficient",
        "bayes-mean+efficient+opposite",
        "bayes-sampling+efficient+tailed",
        "switching-posterior+efficient",
        "switching+vector+efficient",
        "bayes-mean+population+efficient",
    ],
)
def test_predictions_follow_the_definition(name, energy_bank):
    bank = energy_bank if "population" in name else None
    observer, trials = Observer(name, bank), showing([17, 300, 222], [0.06, 0.06, 0.24])
    parameters = table_for(observer, trials, VALUES | {"kappa_motor": 12})
    slow = further.distributions(name, trials, parameters, bank, rings=40)
    assert np.abs(observer.predict(trials, parameters) - slow).sum(axis=1).max() / 2 < 0.003


def test_efficient_orientations_are_precise_at_the_horizontal_and_the_vertical():
    trials = showing([0, 45, 90, 20], [0.06] * 4, period=180)
    observer, values = (
        Observer("bayes-mean+efficient"),
        VALUES | {"anisotropy": 0.8, "kappa_prior": 0},
    )
    masses = observer.predict(trials, parameters := table_for(observer, trials, values))
    assert masses == pytest.approx(
        further.distributions(observer.name, trials, parameters), abs=1e-5
    )
    sensory = Observer("sensory+efficient")
    peaks = sensory.predict(trials, table_for(sensory, trials, values))
    assert peaks[0, 0] == pytest.approx(peaks[2, 180]) and peaks[0, 0] > 1.3 * peaks[1, 90]


def test_with_a_flat_prior_only_the_mean_is_pushed_from_the_cardinals():
    values = {"kappa_evidence": 60, "anisotropy": 0.6, "kappa_motor": 1e4, "lapse": 0}
    trials = read_trials(pd.DataFrame({"direction": [15], "estimate": [15]}))
    peak, mean = (
        Observer(f"{r}+efficient").predict(trials, values)[0] for r in ("sensory", "bayes-mean")
    )
    median = np.interp(0.5, np.cumsum(np.roll(peak, 180)), DEGREES - 179.5)
    assert median == pytest.approx(15, abs=0.1)
    assert difference(mean_direction(mean), mean_direction(peak)) > 0.5


@pytest.mark.parametrize("source", ["", "+vector", "+population", "+motion-energy"])
def test_without_anisotropy_coding_is_plain(source, energy_bank):
    bank = energy_bank if source[1:2] in ("p", "m") else None
    trials = showing([17, 300, 64])
    plain, efficient = (
        Observer(f"switching-posterior{source}{e}", bank) for e in ("", "+efficient")
    )
    assert efficient.predict(
        trials, table_for(efficient, trials, VALUES | {"anisotropy": 0})
    ) == pytest.approx(plain.predict(trials, table_for(plain, trials)), abs=1e-7)


def test_per_dot_evidence_says_why_it_cannot_be_efficient():
    with pytest.raises(InputError, match="no such curve"):
        Observer("sensory+per-dot+efficient")


@pytest.mark.parametrize("name", ["bayes-mean+population", "switching-posterior+vector"])
def test_finer_rings_and_angles_leave_the_log_likelihood_where_it_is(name, energy_bank):
    observer = Observer(name, energy_bank if "population" in name else None)
    design = paper_design(8000)
    design = replace(design, table=design.table.assign(prior="a", coherence=0.12))
    parameters = table_for(observer, design)
    trials = observer.simulate(design, parameters)
    slow = further.log_likelihood(name, trials, parameters, observer.bank, rings=120, step=0.5)
    reported = Observer(name, observer.bank).log_likelihood(trials, parameters)
    assert reported == pytest.approx(slow, abs=0.5)
    ((_, model, values),) = observer._applied(trials, parameters)
    accuracy = replace(model.accuracy, ring_spacing=model.accuracy.ring_spacing / 2)
    finer = Model(model.design, model.evidence, accuracy).log_likelihood(values)
    assert 0 < abs(finer - reported) < 0.5


@pytest.mark.parametrize(
    ("dots", "filters", "noise"),
    [
        ({}, {}, 0.05),
        ({"count": 8}, {}, 0.02),
        ({}, {"pooling": "centre"}, 0),
        ({}, {"pooling": "centre"}, 0.5),
    ],
    ids=str,
)
def test_predictions_follow_real_responses_with_noise_added(dots, filters, noise):
    bank = motion_energy_bank(DotField(**dots), FilterBank(**filters), [0.1, 0.3], samples=5000)
    trials, generator = showing([40, 40], [0.1, 0.3]), np.random.default_rng(0)
    for rule in ("sensory", "bayes-mean"):
        observer = Observer(f"{rule}+population", bank)
        values = VALUES | {"noise": noise, "kappa_motor": 1e6, "lapse": 0}
        predicted = observer.predict(trials, table_for(observer, trials, values))[1]
        percepts = further.population_percepts(
            rule, bank, 1, noise, 40, log_von_mises(100, 3), generator
        )
        met = shared_between_bins(percepts, np.full(len(percepts), 1 / len(percepts)))
        assert np.ptp(np.cumsum(predicted - met)) < 0.035  # one Gaussian gives 0.1 for centre


def test_zero_coherence_needs_no_special_case_and_still_dots_say_nothing():
    values, trials = {"noise": 0.05, "kappa_motor": 60, "lapse": 0}, showing([40, 40], [0, 0.5])
    for speed in (2.8, 0):
        bank = motion_energy_bank(DotField(speed=speed), coherences=[0, 0.5], samples=4000)
        zero, half = Observer("sensory+population", bank).predict(trials, values)
        assert np.abs(zero * 360 - 1).max() < 0.1 and (np.ptp(half) < 1e-12) == (speed == 0)


def test_recovery_finds_the_noise_and_the_anisotropy(energy_bank):
    truth = {"noise": 0.08, "anisotropy": 0.5, "kappa_motor": 80, "lapse": 0.02}
    observer = Observer("sensory+population+efficient", energy_bank)
    table = recover(observer, paper_design(3000), truth, repeats=2, starts=1).parameters
    table = table[table["parameter"].isin(["noise", "anisotropy"])]
    assert (table["z"].abs() < 3).all() and (table["se"] < 0.25 * table["true_value"]).all()


def test_the_monte_carlo_error_is_the_spread_over_bank_seeds(trials):
    fixed = {"noise": 0.03, "kappa_motor": 20, "lapse": 0.05}
    banks = (motion_energy_bank(samples=300, seed=seed) for seed in range(20))
    table = pd.concat(
        fit(Observer("sensory+population", b), trials, fixed=fixed).table for b in banks
    )
    assert table["log_likelihood"].std() / table["monte_carlo_se"].mean() == pytest.approx(
        1, abs=0.4
    )


def test_likelihoods_are_given_for_bank_samples_and_for_dots(energy_bank):
    shares = np.array([0.5, 0.3, 0.2])
    population = Population(energy_bank, 0.04, 10 * shares)
    w, clouds = further.population(energy_bank, shares, 0.04)
    assert population.weights.ravel() == pytest.approx(w, rel=1e-5)
    assert population.summary()[["mean", "along", "across"]].to_numpy() == pytest.approx(
        clouds, rel=1e-5
    )
    dots = DotField().simulate(0.3, 200, samples=4)
    for stimuli, responses in (
        (dots, FilterBank().respond(dots)),
        [energy_bank.responses[0, :5]] * 2,
    ):
        slow = further.log_curves(
            further.channel_vectors(responses.astype(float)) @ w,
            clouds,
            shares,
            np.radians(DEGREES),
        )
        assert population.log_likelihoods(stimuli) == pytest.approx(
            log_softmax(slow, axis=1), abs=1e-3
        )
    noisy = population.vectors(energy_bank.responses[2], seed=0)
    assert (noisy.real.std(), noisy.imag.std()) == pytest.approx(clouds[2, 1:], rel=0.02)


def test_the_whole_population_is_more_precise_than_equal_weights(energy_bank):
    summary = Population(energy_bank).summary()
    assert (summary["mean"] / summary["across"]).tolist() == pytest.approx(
        [1.6, 2.9, 4.9], rel=0.04
    )
