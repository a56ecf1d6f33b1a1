"""A fitted observer is one fixed thing: the same on any trials, and beside any other subjects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from likelihoods import BankOptions
from motionsim import DotField, FilterBank, InputError, Setup
from observers import Observer, fit, read_trials
from observers.parameter_files import read_parameters

SMALL = Setup(DotField(count=40, aperture=3, duration=0.1))
BANKS = BankOptions(SMALL, 200, jobs=1)
QUICK = {"setup": SMALL, "samples": 200, "starts": 1, "jobs": 1}
SETTINGS = "--set", "dots.count=40", "--set", "dots.aperture=3", "--set", "dots.duration=0.1"
OBSERVERS = [
    ("switching", "estimates", "levels"),
    ("bayes-mean+vector", "estimates", "levels"),
    ("switching+power-law", "estimates", "staircase"),
    ("bayes-mean+population", "estimates", "levels"),
    ("sensory+motion-energy+noise", "estimates", "durations"),
    ("sensory+per-dot", "estimates", "staircase"),
    ("bayes-mean+vector", "choices", "levels"),
    ("sensory+population", "choices", "durations"),
    ("sensory+population", "choices", "staircase"),
    ("sensory+vector+power-law", "correct", "staircase"),
    ("sensory+population", "correct", "spreads"),
]


def file_of(subject, responses, stimuli, seed, count=240):
    """One person's file. Another seed gives other stimuli, in other shares."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame({"subject": subject, "block": np.arange(count) // 40})
    table["trial"] = np.arange(count) % 40
    levels = [0.1, 0.25, 0.6 + 0.1 * (seed % 2)]
    table["coherence"] = generator.choice(levels, count, p=generator.dirichlet([9] * 3))
    if stimuli == "staircase" and seed % 2 == 0:
        table["coherence"] = generator.uniform(0.1, 0.6, count).round(3)
    if stimuli == "durations":
        table["dots.duration"] = generator.choice([0.1, 0.2 if seed % 2 else 0.05], count)
    if stimuli == "spreads":
        table["dots.spread"] = generator.integers(20, 60, count) if seed % 2 == 0 else 30
    if responses == "correct":
        return table.assign(correct=generator.random(count) < 0.55 + 0.6 * table["coherence"])
    directions = np.arange(0, 360, 90 if responses == "choices" else 20)
    table = table.assign(prior=1, prior_mean=100, direction=generator.choice(directions, count))
    said = table["direction"] + generator.normal(0, 15 / table["coherence"])
    if responses == "choices":
        return table.assign(choice=(said / 90).round() % 4 * 90)
    return table.assign(estimate=said.round() % 360)


def of_subject(result, subject):
    tables = result.table.drop(columns="stimulus"), result.parameters, result.thresholds
    tables += (result.fold_parameters,)
    return [table[table["subject"] == subject].reset_index(drop=True) for table in tables]


@pytest.mark.parametrize(("name", "responses", "stimuli"), OBSERVERS)
def test_a_fit_is_one_fixed_observer(name, responses, stimuli, tmp_path):
    own, other = file_of("b", responses, stimuli, 0), file_of("a", responses, stimuli, 1)
    trials = read_trials(own, period=360)
    alone = fit(name, trials, folds=2, **QUICK)

    # Neither another subject nor the order of the rows changes a number.
    shuffled = read_trials(pd.concat([other, own]).sample(frac=1, random_state=0), period=360)
    together = fit(name, shuffled, folds=2, **QUICK)
    for first, second in zip(of_subject(alone, "b"), of_subject(together, "b"), strict=True):
        pd.testing.assert_frame_equal(first, second, check_exact=True)

    # A new observer with only the file gives the same score, summed over any split of the trials.
    alone.parameters.to_csv(tmp_path / "parameters.csv", index=False)
    parameters, score = (
        read_parameters(tmp_path / "parameters.csv"),
        alone.table["log_likelihood"][0],
    )
    generator, coherence = np.random.default_rng(0), trials.table["coherence"]
    for chosen in (coherence < 0.2, generator.random(len(trials)) < 0.03):
        parts = trials.where(chosen), trials.where(~chosen)
        scores = [Observer(name).with_bank(p, BANKS).log_likelihood(p, parameters) for p in parts]
        assert sum(scores) == pytest.approx(score, abs=1e-6)
    masses = Observer(name).with_bank(trials, BANKS).predict(trials, parameters)
    assert masses == pytest.approx(alone.predict(name), abs=1e-9)
    picked = masses[np.arange(len(trials)), trials.bins("estimate")]
    assert np.log(picked).sum() == pytest.approx(score, abs=1e-4)

    # Each fold's values, which expect the stimuli of all folds, give its held-out score.
    for fold, rows in alone.fold_parameters.groupby("fold"):
        held_out = alone.observers[name].log_likelihood(trials.where(alone.folds == fold), rows)
        assert held_out == pytest.approx(rows["held_out_log_likelihood"].iloc[0], abs=1e-6)

    # Simulated responses are as surprising as its own predictions say that they should be.
    copies = (trials.table.assign(block=trials.table["block"] + 9 * n) for n in range(20))
    many = replace(trials, table=pd.concat(copies, ignore_index=True))
    simulated = alone.observers[name].simulate(many, parameters)
    logs = np.log(np.tile(masses, (20, 1)).clip(1e-300))
    excess = logs[np.arange(len(many)), simulated.bins("estimate")] - (np.exp(logs) * logs).sum(1)
    assert abs(excess.mean()) < 4 * excess.std() / np.sqrt(len(many))


def test_the_number_of_jobs_changes_nothing():
    files = [file_of(name, "choices", "durations", seed) for seed, name in enumerate("ab")]
    trials, names = read_trials(files), "sensory+population,switching+vector"
    one, two = (fit(names, trials, folds=2, **QUICK | {"jobs": jobs}) for jobs in (1, 2))
    for subject in "ab":
        for first, second in zip(of_subject(one, subject), of_subject(two, subject), strict=True):
            pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_with_blocked_coherences_the_true_observer_wins_held_out():
    generator, name = np.random.default_rng(0), "bayes-mean+vector"
    block = np.arange(2400) // 200
    table = pd.DataFrame({"block": block, "coherence": np.array([0.05, 0.1, 0.4])[block % 3]})
    table = table.assign(prior=1, prior_mean=0, direction=generator.choice(range(0, 360, 20), 2400))
    truth = {"sensitivity": {0.05: 0.6, 0.1: 1.5, 0.4: 6}, "kappa_prior": 2, "kappa_motor": 80}
    design = read_trials(table.assign(estimate=table["direction"] + 3), period=360)
    trials = Observer(name).simulate(design, truth | {"lapse": 0.01})
    scores = fit([name, "bayes-mean"], trials, folds=6, starts=1, jobs=1).table
    assert scores["held_out_log_likelihood"][0] > scores["held_out_log_likelihood"][1]
    assert scores["held_out_log_likelihood"][0] > scores["log_likelihood"][0] - 20


@pytest.fixture(scope="module")
def fitted():
    """Unequal shares, lapses, and one stimulus with no `dots.` column."""
    table = file_of("a", "correct", "levels", 2, 1500).assign(direction=[0, 180] * 750)
    design = read_trials(table.drop(columns="correct").assign(choice=table["direction"]))
    observer = Observer("sensory+population").with_bank(design, BANKS)
    trials = observer.simulate(design, {"noise": 0.1, "lapse": 0.1})
    return fit("sensory+population", trials, **QUICK)


def accuracy(trials, parameters, setup):
    observer = Observer("sensory+population").with_bank(trials, replace(BANKS, setup=setup))
    return observer.predict(trials, parameters)[np.arange(len(trials)), trials.bins("direction")]


def test_noise_keeps_its_unit_on_another_stimulus(fitted):
    trials, faint = fitted.trials, SMALL.replace({"dots.contrast": 0.3})
    by_setting = accuracy(trials, fitted.parameters, faint)
    assert by_setting.mean() < 0.6 < 0.75 < accuracy(trials, fitted.parameters, SMALL).mean()
    in_column = read_trials(trials.as_saved().assign(**{"dots.contrast": 0.3}))
    assert accuracy(in_column, fitted.parameters, SMALL) == pytest.approx(by_setting, abs=1e-9)
    constant = read_trials(trials.as_saved().assign(**{"dots.duration": 0.1}))
    refitted = fit("sensory+population", constant, **QUICK).parameters
    assert accuracy(trials, refitted, faint) == pytest.approx(by_setting, abs=1e-9)


def test_values_are_refused_with_other_filters_or_damaged_expectations(fitted):
    with pytest.raises(InputError, match="other filters"):
        accuracy(fitted.trials, fitted.parameters, Setup(SMALL.dots, FilterBank(pooling="centre")))
    damaged = fitted.parameters.assign(expects=fitted.parameters["expects"].str[:30])
    with pytest.raises(InputError, match='"expects" is damaged'):
        accuracy(fitted.trials, damaged, SMALL)


def test_the_threshold_command_agrees_with_the_fit(fitted, command, tmp_path):
    fitted.parameters.to_csv(tmp_path / "parameters.csv", index=False)
    line = "threshold", "--params", "parameters.csv", "--samples", 200
    assert f"{fitted.thresholds['threshold'].item():.4f}" in command(*line)
    assert "outside" in command(*line, "--set", "dots.contrast=0.3")
    assert "leave out --noise" in command(*line, "--noise", 1, fails=True)


def test_the_threshold_command_gives_each_level_of_a_pooled_fit(command, tmp_path):
    files = [file_of(name, "correct", "durations", 0, 900) for name in "ab"]
    per = {"gain": "subject,dots.duration"}
    result = fit("sensory+vector+power-law", read_trials(pd.concat(files)), pool=True, per=per)
    result.parameters.to_csv(tmp_path / "parameters.csv", index=False)
    curves = command("threshold", "--params", "parameters.csv").split("subject ")[1:]
    assert len(curves) == 4
    for curve, (_, row) in zip(curves, result.thresholds.iterrows(), strict=True):
        assert curve.startswith(f"{row['subject']}, dots.duration {row['dots.duration']}:")
        assert float(curve.split()[-1]) == pytest.approx(row["threshold"], rel=2e-3)


def test_a_threshold_without_data_depends_on_contrast_and_lapses(command):
    def threshold(*options):
        line = "threshold", "--noise", 0.05, "--coherence", "0.05,0.2,0.5,1", "--samples", 200
        return float(command(*line, *SETTINGS, *options).split()[-1])

    plain = threshold()
    assert threshold("--set", "dots.contrast=0.5") > 1.3 * plain
    assert threshold("--lapse", 0.2) > 1.2 * plain


@pytest.mark.parametrize("name", ["sensory+population", "bayes-mean+motion-energy+noise"])
def test_many_durations_match_banks_at_their_own(name):
    frames = np.arange(5, 31)
    table = pd.DataFrame({"dots.frames": frames, "coherence": 0.3, "direction": 40, "prior": 1})
    trials = read_trials(table.assign(prior_mean=100, estimate=frames * 11), period=360)
    options = replace(BANKS, samples=2000)
    observer = Observer(name).with_bank(trials, options)
    assert len(observer.banks) <= 7
    values = {"noise": 0.3, "noise_unit": observer.noise_unit, "kappa_motor": 30, "lapse": 0.01}
    values |= {"kappa_prior": 1.5} if "bayes" in name else {}
    some = np.isin(frames, [5, 13, 27])
    exact = (
        Observer(name).with_bank(trials.where(some), options).predict(trials.where(some), values)
    )
    found = observer.predict(trials, values)[some]
    assert np.abs((found - exact).cumsum(axis=1)).max() < 1.63 * np.sqrt(2 / 2000)  # Kolmogorov's


def test_a_descriptive_observer_takes_a_coherence_on_every_trial():
    from scipy.special import ndtr

    generator = np.random.default_rng(0)
    coherence = np.exp(generator.uniform(np.log(0.005), 0, 3000))
    chance = 0.96 * ndtr(12 * coherence**1.3) + 0.02
    right = generator.random(3000) < chance
    trials = read_trials(pd.DataFrame({"coherence": coherence, "correct": right}))
    score = Observer("sensory+vector+power-law").log_likelihood(
        trials, {"gain": 12, "exponent": 1.3, "lapse": 0.04}
    )
    assert score == pytest.approx(np.log(np.where(right, chance, 1 - chance)).sum(), abs=0.01)


def test_weights_that_would_read_a_new_stimulus_backwards_are_refused():
    def showing(duration):
        table = pd.DataFrame({"coherence": 0.2, "correct": [True, True, False] * 10})
        return read_trials(table.assign(**{"dots.duration": duration}))

    held = {"noise": 0, "lapse": 0.1}
    result = fit("sensory+population", showing(0.1), fixed=held, samples=1000, jobs=1)
    with pytest.raises(InputError, match="read a new one backwards"):
        result.observers["sensory+population"].predict(showing(0.3), result.parameters)
