from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from motionsim import InputError
from observers import Observer, fit, paper_design, read_trials, recover
from observers.rules import RULES
from tests.reference import further

MODIFIERS = ["opposite", "serial", "bias", "repeat", "states"]
EVERYTHING = "+".join(["bayes-mean", *MODIFIERS])
VALUES = {
    "kappa_evidence": 8, "kappa_prior": 2, "kappa_motor": 60, "lapse": 0.02, "p_opposite": 0.1,
    "pull_direction": 6, "pull_estimate": -4, "kappa_serial": 2,
    "bias_cos": [0.2, -0.1, 0, 0.3], "bias_sin": [-0.2, 0.1, 0.15, 0], "bias_offset": 5,
    "p_repeat": 0.2, "kappa_repeat": 40,
    "state_gain": 8, "state_lapse": 0.3, "p_enter": 0.03, "p_leave": 0.08,
    "noise": 0.05, "kappa_dot": 1.5, "sensitivity": 2, "p_bayes": 0.4, "tau": 9, "tail": 0.2,
}  # fmt: skip


def table_for(observer, trials, values=VALUES):
    ((_, model, _),) = observer._applied(trials, None)
    conditions = model.design.conditions
    rows = [
        (name, condition, value)
        for name in conditions.slices
        for condition, value in zip(
            conditions.names(name),
            np.resize(values[name], len(conditions.names(name))),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["parameter", "condition", "value"])


@pytest.fixture(scope="module")
def short(trials):
    return trials.where((trials.table["block"] <= 3) & (trials.table["trial"] < 25))


@pytest.mark.parametrize("period", [360, 180])
@pytest.mark.parametrize("words", [*MODIFIERS[1:], "serial+bias+repeat+states"])
def test_each_modifier_follows_its_definition(words, period, short):
    angles = short.table[["direction", "estimate", "prior_mean"]] * period / 360
    trials = replace(short, table=short.table.assign(**angles), period=period)
    observer = Observer(f"switching-posterior+{words}")
    parameters = table_for(observer, trials)
    predicted = observer.predict(trials, parameters)
    assert predicted.sum(axis=1) == pytest.approx(1)
    slow = further.distributions(observer.name, trials, parameters)
    assert np.abs(predicted - slow).sum(axis=1).max() < 1e-4
    assert observer.log_likelihood(trials, parameters) == pytest.approx(
        np.log(slow[np.arange(len(trials)), trials.bins("estimate")]).sum(), abs=1e-3
    )


@pytest.mark.parametrize("word", MODIFIERS)
def test_at_zero_each_modifier_leaves_any_observer_as_it_was(word, short, energy_bank, dot_bank):
    others = ["+vector+tailed", "+population", "+per-dot", "+motion-energy+noise", "+learning"]
    for name in [*RULES, *(f"bayes-mean{other}" for other in others)]:
        kind = Observer(name).structure.source.bank
        bank = kind and {"per-dot": dot_bank}.get(kind.kind, energy_bank)
        plain, modified = Observer(name, bank), Observer(f"{name}+{word}", bank)
        assert modified.predict(short, table_for(modified, short)).sum(axis=1) == pytest.approx(1)
        neutral = table_for(modified, short, VALUES | modified.structure.modifiers[-1].neutral)
        assert modified.log_likelihood(short, neutral) == pytest.approx(
            plain.log_likelihood(short, table_for(plain, short)), abs=1e-6
        )


def test_predictions_are_calibrated_on_both_simulations():
    observer, design, generator = Observer(EVERYTHING), paper_design(5000), np.random.default_rng(0)
    parameters, scores = table_for(observer, design), []
    for trials in (
        further.simulate(VALUES, design, generator),
        observer.simulate(design, parameters),
    ):
        masses, own = (
            observer.predict(trials, parameters),
            (np.arange(5000), trials.bins("estimate")),
        )
        ranks = masses.cumsum(axis=1)[own] - generator.random(5000) * masses[own]
        assert kstest(ranks, "uniform").pvalue > 0.001
        # The surprise of the responses is that expected, which a wrong history would spoil.
        excess = np.log(masses[own]) - (masses * np.log(masses)).sum(axis=1)
        assert abs(excess.mean()) < 3.5 * excess.std() / np.sqrt(5000)
        scores.append(np.log(masses[own]).mean())
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


def test_the_previous_trial_is_the_files_even_when_it_is_left_out(short):
    observer = Observer("sensory+serial+repeat")
    parameters, table = table_for(observer, short), short.as_saved()
    whole = observer.predict(short, parameters)
    kept = (table["coherence"] == 0.06).to_numpy()
    some = read_trials(table, where={"coherence": ["0.06"]})
    assert observer.predict(some, parameters) == pytest.approx(whole[kept])

    table.loc[3, "estimate"] = np.nan
    after = observer.predict(read_trials(table), parameters)[3]
    by_direction = table_for(observer, short, VALUES | {"pull_estimate": 0, "p_repeat": 0})
    assert after == pytest.approx(observer.predict(short, by_direction)[4])


def test_states_drift_on_through_trials_that_are_left_out(short):
    observer, trials = Observer("bayes-mean+states"), short.where(short.table["coherence"] == 0.06)
    parameters = table_for(observer, trials)
    slow = further.log_likelihood(observer.name, trials, parameters)
    assert observer.log_likelihood(trials, parameters) == pytest.approx(slow, abs=1e-3)


def test_every_modifier_is_recovered():
    design = paper_design(4000)
    design = replace(design, table=design.table.assign(prior="one", coherence=0.1))
    truth = table_for(Observer(EVERYTHING), design)
    found = recover(EVERYTHING, design, truth, repeats=1, starts=1).parameters
    assert (
        (found["ci_low"] < found["true_value"]) & (found["true_value"] < found["ci_high"])
    ).mean() > 0.8
    assert found["z"].abs().max() < 3.5 and np.isfinite(found["se"]).mean() > 0.9


def test_a_bias_is_not_taken_for_a_pull():
    design = paper_design(4000)
    trials = (biased := Observer("sensory+bias")).simulate(design, table_for(biased, design))
    result = fit("sensory+bias,sensory+serial+bias", trials, folds=2, starts=1, jobs=1)
    pulls = result.parameters[result.parameters["parameter"].str.startswith("pull")]
    assert (pulls["value"].abs() < 3 * pulls["se"]).all()
    assert 0 <= np.diff(result.table["log_likelihood"]) < 5
    assert np.diff(result.table["held_out_log_likelihood"]) < 3


def test_nested_observers_grow_in_step_with_the_name():
    def family(structure):
        return {structure.name}.union(*(family(other) for other, *_ in structure.nested()))

    words = ["efficient", "tailed", "cardinal", "learning", *MODIFIERS]
    counts = [
        len(family(Observer("+".join(["bayes-mean", *words[:n]])).structure)) for n in range(2, 10)
    ]
    assert np.diff(counts).tolist() == [1] * 7


@pytest.mark.parametrize(
    ("name", "table", "options", "message"),
    [
        (
            "sensory+opposite",
            {"direction": [5, 70], "estimate": [9, 60]},
            {"period": 180},
            "no opposite",
        ),
        ("sensory+bias", {"error": [5, -7]}, {}, "only errors"),
        ("sensory+serial", {"direction": [0, 180, 0], "choice": ["left"] * 3}, {}, r"try \+repeat"),
    ],
)
def test_a_modifier_that_cannot_apply_says_why(name, table, options, message):
    with pytest.raises(InputError, match=message):
        fit(name, read_trials(pd.DataFrame(table), **options))
