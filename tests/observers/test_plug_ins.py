"""Users' own pieces give the right numbers, or are refused when they register."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import wrapcauchy

from likelihoods import per_dot_bank
from likelihoods.evidence import SOURCES
from motionsim import InputError
from observers import (
    Observer,
    Parameter,
    ReadOut,
    Trials,
    evidence_source,
    fit,
    prior_modifier,
    read_trials,
    report_modifier,
    rule,
)
from observers.pipeline.modifiers import MODIFIERS
from observers.rules import RULES, likelihood_peak, prior_mean
from tests.reference import observers as reference
from tests.reference.observers import THETA, log_von_mises
from tests.reference.switching import concentration, small_design
from tests.test_docs import ROOT, blocks

SHARED = {"kappa_motor": 30, "lapse": 0.04}
CHANCE = Parameter.probability("chance")
EITHER_WAY = Parameter("size", (-2, 2), (-20, 20))  # the middle of its range has no effect


@pytest.fixture(autouse=True)
def manuals_plug_ins():
    before = [(registry, dict(registry)) for registry in (RULES, SOURCES, MODIFIERS)]
    for _, mark, code in blocks(ROOT / "docs/architecture.md"):
        if mark in ("file=cauchy.py", "file=anchor.py"):
            exec(code, {"__name__": "plug_in"})
    yield
    for registry, contents in before:
        registry.clear()
        registry.update(contents)


@pytest.fixture(scope="module")
def few():
    table = small_design(400).table.iloc[[0, 1, 2, 200, 201, 202]].reset_index(drop=True)
    return Trials(table.assign(direction=[185.0, 300, 45, 215, 255, 100]))


def reported(percepts):
    motor = np.exp(log_von_mises(0, SHARED["kappa_motor"]))[THETA[:, None] - THETA]
    return (1 - SHARED["lapse"]) * motor @ percepts + SHARED["lapse"] / 360


def shifted(masses, by):
    return reference.shared_between_bins(THETA + by, masses)


def cauchy_percepts(name, direction, width, kappa):
    length = np.exp(-np.radians(width))
    density = wrapcauchy.pdf(np.radians(THETA), length)
    curves = np.roll(np.log(density)[THETA[:, None] - THETA], int(direction), axis=1)
    weight = kappa / (kappa + concentration(length))
    prior = log_von_mises(225, kappa)
    return reference.percepts(name, curves, density / density.sum(), prior, 225, weight, {})


@pytest.mark.parametrize("name", ["switching", "bayes-mean", "bayes-sampling"])
@pytest.mark.parametrize("pull", [None, -12])
def test_the_manuals_source_and_report_modifier_on_estimates(name, pull, few):
    widths = {0.06: 40, 0.24: 15}
    values = SHARED | {"width": widths, "kappa_prior": 2} | ({"anchor_pull": pull} if pull else {})
    predicted = Observer(f"{name}+cauchy" + "+anchor" * bool(pull)).predict(few, values)
    for masses, trial in zip(predicted, few.table.itertuples(), strict=True):
        percepts = cauchy_percepts(name, trial.direction, widths[trial.coherence], 2)
        shift = (pull or 0) * np.sin(np.radians(225 - trial.direction))
        assert np.abs(masses - reported(shifted(percepts, shift))).sum() < 1e-3


def as_choices(trials):
    """Between 30° and 210°."""
    table = trials.table.drop(columns="estimate").assign(boundary=120)
    return read_trials(table.assign(choice=np.resize([30, 210], len(table))), units="degrees")


@pytest.mark.parametrize("name", ["switching", "bayes-sampling"])
def test_the_manuals_source_and_report_modifier_on_choices(name, few):
    values = {"width": 25, "kappa_prior": 2, "anchor_pull": 20, "lapse": 0.04}
    predicted = Observer(f"{name}+cauchy+anchor").predict(as_choices(few), values)
    nearer = np.clip(90.5 - np.abs((THETA - 30 + 180) % 360 - 180), 0, 1)
    for masses, direction in zip(predicted, few.table["direction"], strict=True):
        shift = 20 * np.sin(np.radians(225 - direction))
        first = 0.02 + 0.96 * nearer @ shifted(cauchy_percepts(name, direction, 25, 2), shift)
        assert masses[[30, 210]] == pytest.approx([first, 1 - first], abs=1e-3)


def test_plug_ins_are_fitted_alike_in_worker_processes():
    name, fixed = "switching+cauchy+anchor", SHARED | {"kappa_prior": 1}
    designs = Trials.joined((small_design(600, n, str(n)) for n in range(2)), "")
    trials = Observer(name).simulate(designs, fixed | {"width": 10, "anchor_pull": 8})
    here, there = (fit(name, trials, fixed=fixed, starts=1, jobs=n).parameters for n in (1, 2))
    pd.testing.assert_frame_equal(here, there)
    free = there[~there["fixed"]]
    assert ((free["value"] - [10, 10, 8] * 2).abs() < 3 * free["se"]).all() and free["se"].max() < 3


def test_a_source_without_symmetry_is_not_turned(few):
    table = np.array([log_von_mises(at, 3 + 2 * np.cos(np.radians(at))) for at in THETA])
    evidence_source("uneven", symmetry="none")(lambda stimulus: table)
    predicted = Observer("bayes-sampling+uneven").predict(few, SHARED | {"kappa_prior": 2})
    posteriors = softmax(table.T + log_von_mises(225, 2), axis=1)
    percepts = np.exp(table[few.bins("direction")]) @ posteriors
    assert np.allclose(predicted, reported(percepts.T).T, atol=1e-6)


def test_a_prior_modifier_has_a_value_for_each_prior(few):
    @prior_modifier("floor", Parameter.probability("floor", per="prior"))
    def floor(log_priors, share, period):
        return np.log((1 - share) * np.exp(log_priors) + share / 360)

    values, floors = SHARED | {"kappa_evidence": 4, "kappa_prior": 9}, {"20": 0.1, "80": 0.8}
    predicted = Observer("bayes-mean+floor").predict(few, values | {"floor": floors})
    for masses, (_, trial) in zip(predicted, few.table.iterrows(), strict=True):
        own = values | {"tail": floors[trial["prior"]]}
        assert np.abs(masses - reference.predict("bayes-mean", None, trial, own)).sum() < 1e-3


def test_a_prior_modifier_of_either_sign_keeps_its_place_and_may_work_in_place(few):
    @prior_modifier("upward", EITHER_WAY)
    def upward(log_priors, size, period):
        log_priors += size * np.sin(np.radians(THETA))
        return log_priors

    values = SHARED | {"kappa_evidence": 4, "kappa_prior": 1, "size": 2}
    prior = log_von_mises(225, 1) + 2 * np.sin(np.radians(THETA))
    logs = np.array([log_von_mises(at, 4) for at in THETA])
    percepts = np.exp(logs[few.bins("direction")]) @ softmax(logs + prior, axis=1)
    predicted = Observer("bayes-sampling+upward").predict(few, values)
    assert np.allclose(predicted, reported(percepts.T).T, atol=1e-6)


@pytest.mark.parametrize("on_dots", [False, True])
def test_an_asymmetric_read_out_is_neither_mirrored_nor_turned(on_dots, few):
    def skewed(posteriors):
        means = reference.means(np.log(posteriors + 1e-300))
        return means + 20 + 10 * np.sin(np.radians(means))

    read_out = ReadOut.of_posterior(skewed)
    rule("skewed")(lambda strengths: {read_out: 1})
    bank = per_dot_bank(coherences=[0.06, 0.24], samples=100) if on_dots else None
    values = SHARED | {"kappa_prior": 2, "kappa_dot" if on_dots else "kappa_evidence": 3}
    predicted = Observer("skewed", bank).predict(few, values)
    for masses, trial in zip(predicted, few.table.itertuples(), strict=True):
        curves, weights = reference.curves_at_zero(bank, trial.coherence, values)
        logs = np.roll(curves, int(trial.direction), axis=1) + log_von_mises(225, 2)
        percepts = reference.shared_between_bins(skewed(softmax(logs, axis=1)), weights)
        assert np.abs(masses - reported(percepts)).sum() < 1e-3


def test_a_report_modifier_gets_the_previous_trial_however_seldom_it_acts(few):
    @report_modifier("recoil", [EITHER_WAY])
    def recoil(chance, low, high, situation, size):
        shift = size * (situation.previous_direction == 300)
        return chance(low - shift, high - shift)

    values = SHARED | {"kappa_evidence": 4}
    expected = Observer("sensory").predict(few, values)
    expected[2] = np.roll(expected[2], 7)
    assert np.allclose(Observer("sensory+recoil").predict(few, values | {"size": 7}), expected)


def test_a_report_modifier_is_refused_on_trials_that_it_cannot_serve(few):
    report_modifier("guess", [CHANCE])(lambda chance, a, b, _, p: (1 - p) * chance(a, b) + p / 360)
    with pytest.raises(InputError, match="do not sum to 1 over options"):
        Observer("sensory+guess").predict(as_choices(few))
    with pytest.raises(InputError, match="needs a learnt prior"):
        Observer("sensory+anchor").predict(Trials(few.table, has_prior=False))
    with pytest.raises(InputError, match="only errors"):
        Observer("sensory+guess").predict(Trials(few.table, has_directions=False))


def either(weight):
    return {prior_mean: weight, likelihood_peak: 1 - weight}


@pytest.mark.parametrize(
    ("register", "function", "message"),
    [
        (rule("x"), lambda s: {likelihood_peak: 0.5}, "sum to 1"),
        (rule("x"), lambda s: either(s["kappa_prior"] / s["kappa_evidence"]), "none negative"),
        (rule("x", [Parameter("w", (0.1, 0.9))]), lambda s: either(s["w"]), "at w = 10000"),
        (rule("x"), lambda s: either(s["kappa_priors"]), 'Did you mean "kappa_prior"'),
        (rule("x", [CHANCE]), lambda s: either(0.5), "never uses"),
        (rule("x"), lambda s: {"peak": 1}, "for each ReadOut"),
        (ReadOut.of_posterior, lambda posteriors: posteriors.argmax(), "one direction each"),
        (prior_modifier("x", CHANCE), lambda logs, *_: 2 * logs, "unchanged"),
        (prior_modifier("x", CHANCE), lambda logs, *_: logs[0], "same shape"),
        (prior_modifier("x", CHANCE), lambda logs, p, _: logs * (np.nan if p else 1), "NaN"),
        (prior_modifier("per-dot", CHANCE), lambda logs, *_: logs, "already names a source"),
        (prior_modifier("a+b", CHANCE), lambda logs, *_: logs, "cannot be a word"),
        (evidence_source("x"), lambda stimulus: np.zeros(180), "shape"),
        (evidence_source("x"), lambda stimulus: np.full(360, -np.inf), "finite"),
        (report_modifier("x", [CHANCE]), lambda c, a, b, _, p: c(a, b) + p, "sum to 1"),
        (report_modifier("x", [CHANCE]), lambda c, a, b, *_: c(a + 1, b + 1), "no effect"),
        (
            report_modifier("x", [CHANCE]),
            lambda c, a, b, _, p: (1 + p) * c(a, b) - p / 360,
            "none negative",
        ),
    ],
)
def test_an_unsound_plug_in_is_refused_when_it_registers(register, function, message):
    with pytest.raises(InputError, match=message):
        register(function)
    assert "x" not in RULES | SOURCES | MODIFIERS


def test_a_modifier_that_reads_the_previous_response_only_on_choices_gets_it():
    @report_modifier("stay", [Parameter.probability("p_stay")])
    def stay(chance, low, high, situation, p_stay):
        if not situation.options.size:
            return chance(low, high)
        known = np.where(np.isnan(situation.previous_estimate), 0, p_stay)
        again = (np.nan_to_num(situation.previous_estimate) - low) % 360 < high - low
        return (1 - known) * chance(low, high) + known * again

    sides = np.random.default_rng(0).choice(["left", "right"], (2, 30))
    trials = read_trials(pd.DataFrame({"direction": sides[0], "choice": sides[1]}))
    values = {"kappa_evidence": 1, "lapse": 0.05}
    assert Observer("sensory+stay").predict(trials, values | {"p_stay": 0.3}) == pytest.approx(
        Observer("sensory+repeat").predict(trials, values | {"p_repeat": 0.3})
    )


def test_a_parameter_with_a_narrow_range_has_enough_nodes_in_a_table():
    @prior_modifier("tilted", Parameter.signed("tilt", 0.5, 0.5))
    def tilted(log_priors, tilt, period):
        return log_priors + tilt * np.cos(np.radians(THETA))

    observer = Observer("bayes-mean+tilted", per_dot_bank(samples=200))
    values = {"kappa_dot": 1.5, "kappa_prior": 1, "tilt": 0.3} | SHARED
    trials = observer.simulate(small_design(600), values)
    result = fit(observer, trials, starts=1, jobs=1)
    assert result.table["log_likelihood"][0] > observer.log_likelihood(trials, values) - 1
    assert result.parameters.set_index("parameter")["ci_low"]["tilt"] > 0


def test_an_interval_takes_in_a_distant_optimum_that_fits_exactly_as_well():
    @report_modifier("forked", [Parameter("by", (-30, 30), (-90, 90), small=10)])
    def forked(chance, low, high, situation, by):
        return (chance(low - by, high - by) + chance(low + by, high + by)) / 2

    observer, held = Observer("sensory+forked"), SHARED | {"kappa_evidence": 100}
    trials = observer.simulate(small_design(300), held | {"by": 25})
    by = fit(observer, trials, fixed=held, starts=12, jobs=1).parameters.query("not fixed").iloc[0]
    assert by["ci_low"] < -20 and by["ci_high"] > 20 and np.isinf(by["se"])
