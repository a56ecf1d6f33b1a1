"""Choices: against closed forms, and against observers that are simulated a step at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import vonmises

from likelihoods import BankOptions, Population, motion_energy_bank
from motionsim import InputError
from observers import Observer, fit, read_trials
from observers.rules import RULES

LEVELS = [0.04, 0.08, 0.16, 0.32]


@pytest.fixture(scope="module")
def bank():
    return motion_energy_bank(coherences=LEVELS, samples=1000, jobs=1)


def left_or_right(count, seed=0):
    generator = np.random.default_rng(seed)
    signed = generator.choice(LEVELS, count) * generator.choice([-1, 1], count)
    said = generator.choice(["left", "right"], count)
    return read_trials(pd.DataFrame({"coherence": signed, "choice": said}))


def among(options, directions, period=360, **columns):
    table = pd.DataFrame({"direction": directions, "choice": np.resize(options, len(directions))})
    stated = {f"option_direction_{at + 1}": each for at, each in enumerate(options)}
    return read_trials(table.assign(**stated, **columns), period=period, units="degrees")


def of_options(observer, trials, values=None):
    bins = np.rint(trials.options() * 360 / trials.period).astype(int) % 360
    return np.take_along_axis(observer.predict(trials, values), bins, axis=1)


def picked(percepts, options, period=360):
    """The share of percepts that lie nearest to each option."""
    closeness = np.cos((percepts[:, None] - np.array(options)) * 2 * np.pi / period)
    return np.bincount(closeness.argmax(axis=1), minlength=len(options)) / len(percepts)


@pytest.mark.parametrize("sensitivity", [0, 0.3, 1, 2.5])
def test_a_vector_between_opposite_options_has_its_closed_form(sensitivity):
    right = np.arange(40) % 4 > 0
    for columns in (
        {"correct": right},
        {"direction": 33.3, "correct": right},
        {"direction": "left", "choice": np.where(right, "left", "right")},
        {"coherence": -0.1, "choice": np.where(right, 180, 0)},
    ):
        trials = read_trials(pd.DataFrame({"coherence": 0.1} | columns))
        chance = 0.9 * ndtr(sensitivity) + 0.05
        found = Observer("sensory+vector").log_likelihood(
            trials, {"sensitivity": sensitivity, "lapse": 0.1}
        )
        assert found == pytest.approx(30 * np.log(chance) + 10 * np.log(1 - chance), abs=2e-3)


@pytest.mark.parametrize(("period", "boundary"), [(360, 90), (360, 359.7), (180, 45.2)])
def test_a_boundary_resolves_offsets_under_a_degree(period, boundary):
    offsets = np.array([-3, -0.8, -0.25, 0.1, 0.5, 1.7])
    table = pd.DataFrame({"direction": boundary + offsets, "boundary": boundary, "choice": "ccw"})
    trials = read_trials(table, period=period, units="degrees")
    found = of_options(Observer("sensory"), trials, {"kappa_evidence": 200, "lapse": 0})
    # Bins add up to 1/3 bin² of variance, which moves a Gaussian's cdf by 0.121 of its share.
    within = 0.121 * (1 / 3) / np.degrees(200**-0.5) ** 2
    assert found[:, 0] == pytest.approx(vonmises.cdf(offsets * 2 * np.pi / period, 200), abs=within)


@pytest.mark.parametrize("period", [360, 180])
@pytest.mark.parametrize(
    "rule", ["sensory", "bayes-mean", "bayes-map", "bayes-sampling", "switching"]
)
def test_uneven_options_match_a_simulation(rule, period):
    options, directions = np.array([10, 55.5, 130, 290]), np.array([20.4, 100, 200, 330])
    scale, generator = period / 360, np.random.default_rng(0)
    trials = among(options * scale, directions * scale, period, prior=1, prior_mean=60 * scale)
    values = {"kappa_evidence": 3, "lapse": 0.1}
    if rule != "sensory":
        values["kappa_prior"] = 1.5
    found = of_options(Observer(rule), trials, values)
    for direction, chances in zip(directions, found, strict=True):
        evidence = generator.vonmises(np.radians(direction), 3, 100_000)
        posterior = 3 * np.exp(1j * evidence) + 1.5 * np.exp(1j * np.radians(60))
        percepts = {
            "sensory": evidence,
            "bayes-sampling": generator.vonmises(np.angle(posterior), np.abs(posterior)),
            "switching": np.where(generator.random(100_000) < 1 / 3, np.radians(60), evidence),
        }.get(rule, np.angle(posterior))
        assert chances == pytest.approx(
            0.9 * picked(np.degrees(percepts), options) + 0.025, abs=6e-3
        )


NAMES = [
    *RULES,
    *(
        f"bayes-mean+{word}"
        for word in ("tailed", "cardinal", "learning", "efficient", "power-law")
    ),
    *(f"switching+{word}" for word in ("opposite", "serial", "repeat", "states", "vector")),
    *(f"switching-posterior+{word}" for word in ("per-dot", "motion-energy+noise", "population")),
    "bayes-sampling+motion-energy+efficient+opposite",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_choice_is_the_option_nearest_to_an_estimate_without_motor_noise(name, bank):
    generator, options = np.random.default_rng(1), [0, 101, 212]
    stimuli = {
        "direction": generator.choice([10, 60, 140, 250], 24),
        "coherence": generator.choice(LEVELS[:2], 24),
        "prior": 1,
        "prior_mean": 80,
        "block": 1,
    }
    choices = among(options, stimuli.pop("direction"), **stimuli)
    observer = Observer(name, bank if "energy" in name or "population" in name else None)
    observer = observer.with_bank(choices, BankOptions(samples=200, jobs=1))
    chances = of_options(observer, choices)
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-6)
    chosen = chances[np.arange(24), np.arange(24) % 3]
    assert observer.log_likelihood(choices) == pytest.approx(np.log(chosen).sum())
    assert set(observer.simulate(choices).table["estimate"]) <= set(options)
    if "states" in name or "repeat" in name:  # these have forms of their own for choices
        return
    values = {p.name: p.middle for p in observer.structure.suited_to(choices).parameters}
    values["lapse"] = 0
    estimates = type(choices)(choices.table.filter(regex="^(?!option)"))
    masses = observer.predict(estimates, values | {"kappa_motor": 1e6})
    nearness = [picked(degree + np.array([-0.25, 0.25]), options) for degree in range(360)]
    assert of_options(observer, choices, values) == pytest.approx(masses @ nearness, abs=2e-3)


def test_bias_and_repetition_act_on_the_chosen_option():
    trials, values = left_or_right(30), {"sensitivity": 1, "lapse": 0.1}
    first = trials.options()[:, 0]
    plain = ndtr(np.where(trials.table["direction"] == first, 1, -1))
    odds = plain / (1 - plain) * np.exp(0.7)
    biased, previous = odds / (1 + odds), trials.previous("estimate")
    expected = np.where(np.isnan(previous), biased, 0.8 * biased + 0.2 * (previous == first))
    observer = Observer("sensory+vector+bias+repeat")
    found = of_options(observer, trials, values | {"choice_bias": 0.7, "p_repeat": 0.2})
    assert found[:, 0] == pytest.approx(0.9 * expected + 0.05, abs=1e-4)


def test_simulated_choices_repeat_as_often_as_asked():
    values = {"sensitivity": 0, "lapse": 0, "p_repeat": 0.4}
    trials = Observer("sensory+vector+repeat").simulate(left_or_right(4000), values)
    same = trials.previous("estimate") == trials.table["estimate"]
    assert same.mean() == pytest.approx(0.7, abs=0.025)


def test_a_power_law_has_its_closed_threshold():
    name, values = "sensory+vector+power-law", {"gain": 14, "exponent": 1.2, "lapse": 0.1}
    trials = Observer(name).simulate(left_or_right(4000), values)
    result = fit(name, trials, fixed={"gain": 14, "exponent": 1.2}, jobs=1)
    lapse, curve = result.parameters["value"].iloc[-1], result.psychometric
    found = result.thresholds[["threshold", "threshold_without_lapses"]].iloc[0].tolist()
    accuracies = np.array([(0.816 - lapse / 2) / (1 - lapse), 0.816])
    assert found == pytest.approx((ndtri(accuracies) / 14) ** (1 / 1.2), rel=1e-3)
    right = trials.table["estimate"] == trials.table["direction"]
    assert curve["observed"].tolist() == right.groupby(trials.table["coherence"]).mean().tolist()
    expected = (1 - lapse) * ndtr(14 * np.array(LEVELS) ** 1.2) + lapse / 2
    assert curve["predicted"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_population_choices_match_noisy_responses(bank, command):
    population, trials = (
        Population(bank, noise=0.15),
        read_trials(pd.DataFrame({"coherence": LEVELS * 2, "correct": [1] * 4 + [0] * 4})),
    )
    responses = bank.responses.repeat(10, axis=1)
    responses = responses + np.random.default_rng(0).normal(
        0, 0.15 * bank.baseline, responses.shape
    )
    simulated = (population.vectors(responses).real > 0).mean(axis=1)
    observer = Observer("sensory+population", bank)
    predicted = observer.predict(trials, {"noise": 0.15, "lapse": 0})[:4, 0]
    assert predicted == pytest.approx(simulated, abs=0.015)
    assert population.summary()["accuracy"].to_numpy() == pytest.approx(predicted, abs=1e-4)
    assert population.threshold() == pytest.approx(
        np.interp(ndtri(0.816), ndtri(simulated[:3]), LEVELS[:3]), rel=0.05
    )
    said = command("threshold", "--bank", bank.path, "--noise", 0.15)
    assert f"{population.threshold():.4f}" in said
    result = fit(observer, trials, fixed={"noise": 0.15, "lapse": 0.1}, jobs=1)
    found = result.thresholds[["threshold", "threshold_without_lapses"]].iloc[0].tolist()
    assert found == pytest.approx([population.threshold(0.1), population.threshold()], rel=1e-3)


def test_what_choices_cannot_show_is_refused():
    with pytest.raises(InputError, match=r"try \+repeat"):
        fit("sensory+serial", left_or_right(40))
    with pytest.raises(InputError, match="two options"):
        fit("sensory+bias", among([0, 100, 200], [0, 100, 200] * 4))


def test_two_monkeys_thresholds(shared):
    columns = {"subject": "monkey", "coherence": "coh", "correct": "correct"}
    trials = read_trials(shared / "data/roitman_shadlen_2002.csv", columns)
    result = fit("sensory+vector+power-law,sensory+population", trials, samples=1000, jobs=1)
    assert result.thresholds["threshold"].tolist() == pytest.approx([0.0824, 0.0674] * 2, rel=0.1)
    linear = fit("sensory+vector+power-law", trials, fixed={"exponent": 1}, jobs=1)
    assert linear.table["log_likelihood"].tolist() == pytest.approx([-962.2, -1218.1], abs=0.1)


def test_estimates_with_two_values_are_fitted_as_choices(shared):
    result = fit("sensory", read_trials(shared / "cases/two_choice.csv"), jobs=1)
    assert result.psychometric["predicted"].is_monotonic_increasing
    assert result.psychometric["predicted"].to_numpy() == pytest.approx(
        result.psychometric["observed"], abs=0.05
    )
