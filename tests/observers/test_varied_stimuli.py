"""Stimuli that vary by trial, split and pooled parameters, staircases, and each trial's dots."""

from dataclasses import replace
from itertools import product

import h5py
import numpy as np
import pandas as pd
import pytest

from likelihoods import BankOptions, Population, Stimulus, motion_energy_bank, open_bank
from likelihoods.ladder import Ladder
from likelihoods.motion_energy.density import Density
from motionsim import DotField, Dots, FilterBank, InputError, Setup
from observers import Observer, fit, read_trials, recover, sweep, with_dots
from observers.parameter_files import read_parameters

SMALL = Setup(DotField(count=40, aperture=3, duration=0.1))
BANKS = BankOptions(SMALL, 400, jobs=1)
QUICK = {"setup": SMALL, "samples": 400, "jobs": 1, "starts": 2}
POPULATION = "sensory+population"


def design(count, choices=False, seed=0, **levels):
    generator = np.random.default_rng(seed)
    levels = {
        "coherence": [0.15, 0.4],
        "direction": [0, 180] if choices else range(0, 360, 10),
    } | levels
    table = pd.DataFrame({name: generator.choice(each, count) for name, each in levels.items()})
    table["choice" if choices else "estimate"] = table["direction"]
    return read_trials(table, period=360)


def values_of(result):
    return dict(zip(result.parameters["parameter"], result.parameters["value"], strict=True))


@pytest.mark.parametrize("choices", [False, True])
def test_one_observer_is_recovered_over_stimuli_and_predicts_another(choices):
    truth = {"noise": 0.3, "lapse": 0.03} | ({} if choices else {"kappa_motor": 30})
    stimuli = {"dots.duration": [0.05, 0.1, 0.2], "dots.speed": [2, 4]}
    observer = Observer(POPULATION).with_bank(shown := design(6000, choices, **stimuli), BANKS)
    result = fit(POPULATION, observer.simulate(shown, truth), **QUICK)
    found = result.parameters.set_index("parameter")
    assert ((found["value"] - found.index.map(truth)).abs() < 3 * found["se"]).all()
    unit = np.mean([bank.baseline for bank in observer.banks.values()])
    assert found["noise_unit"]["noise"] == pytest.approx(unit)

    new = design(50, choices, **stimuli | {"dots.duration": [0.3]})
    predicted = Observer(POPULATION).with_bank(new, BANKS).predict(new, result.parameters)
    assert np.abs(predicted - observer.predict(new, truth)).sum(axis=1).max() / 2 < 0.03
    if choices:
        thresholds = result.thresholds
        assert len(thresholds) == 6
        assert {"dots.duration", "dots.speed"} <= {*thresholds}


@pytest.mark.parametrize("name", [POPULATION, "sensory+motion-energy+noise"])
def test_noise_has_one_unit_for_all_stimuli(name):
    both = design(20, **{"dots.duration": [0.05, 0.2]})
    observer = Observer(name).with_bank(both, BANKS)
    short = both.where(both.table["dots.duration"] == "0.05")
    bank = observer.banks[(("dots.duration", "0.05"),)]
    values = {"noise": 0.2, "kappa_motor": 30, "lapse": 0}
    own = values | {"noise": 0.2 * observer.noise_unit / bank.baseline}
    assert observer.noise_unit > 1.5 * bank.baseline
    assert observer.predict(short, values) == pytest.approx(
        Observer(name, bank).predict(short, own)
    )


def test_given_banks_are_matched_to_the_trials():
    trials = design(200, **{"dots.frames": ["", "5"]})
    base, short, other = (
        motion_energy_bank(SMALL.dots.replace(duration=each), coherences=[0.15, 0.4], samples=400)
        for each in (0.1, 0.05, 0.2)
    )
    result = fit(Observer(POPULATION, [short, base]), trials, **QUICK)
    assert result.observers[POPULATION].banks == {(): base, (("dots.frames", "5"),): short}
    with pytest.raises(InputError, match="0 of the given"):
        fit(Observer(POPULATION, [short, other]), trials, **QUICK)
    centre = motion_energy_bank(base.dots, FilterBank(pooling="centre"), [0.15, 0.4], 100)
    with pytest.raises(InputError, match="one set of filters"):
        Observer("sensory+motion-energy", [short, centre]).predict(trials)


def test_bad_stimuli_are_refused_before_any_bank_is_built(tmp_path):
    many = design(600, **{"dots.speed": np.arange(1, 9), "dots.count": np.arange(10, 18)})
    with pytest.raises(InputError, match="the limit is 50"):
        fit(POPULATION, many, cache=tmp_path)
    with pytest.raises(InputError, match="hole"):
        fit(POPULATION, design(20, **{"dots.hole": [1, 4]}), setup=SMALL, cache=tmp_path)
    with pytest.raises(InputError, match="column"):
        fit(POPULATION, design(20), per={"noise": "day"}, cache=tmp_path)
    counted = SMALL.replace({"dots.signal_count": "exact"})
    with pytest.raises(InputError, match="no signal dots"):
        trials = design(40)
        trials = replace(
            trials,
            table=trials.table.assign(
                coherence=[0.01, 0.02] * 20, **{"dots.count": ["100", "10"] * 20}
            ),
        )
        fit(POPULATION, trials, setup=counted, samples=100, cache=tmp_path)
    assert not list(tmp_path.glob("*.h5"))


@pytest.mark.parametrize(
    "name",
    [
        "triple-switching+tailed+learning+opposite+bias",
        "bayes-mean+power-law+efficient+cardinal",
        "bayes-map+per-dot",
        "switching+motion-energy+noise",
        "bayes-mean+population",
    ],
)
def test_any_parameter_can_be_split_by_a_column(name):
    half = design(12, direction=[20, 200, 250], prior=[1], prior_mean=[225]).table
    trials = read_trials(
        pd.concat([half.assign(day=day, block=day) for day in "ab"]).filter(
            regex="^(?!file|trial)"
        ),
        period=360,
    )
    observer = Observer(name).with_bank(trials, replace(BANKS, samples=100))
    parameters = observer.structure.parameters
    usual = {p.name: p.middle for p in parameters}
    first = observer.predict(trials, usual)
    for p in parameters:
        other = p.typical[1]
        suffixes = [f" & {at + 1}" for at in range(p.components)] or [""]
        split = {day + end: v for day, v in (("a", p.middle), ("b", other)) for end in suffixes}
        observer.per = {p.name: "day"}
        found = observer.predict(trials, usual | {p.name: split})
        observer.per = {}
        second = observer.predict(trials, usual | {p.name: other})
        assert found == pytest.approx(np.vstack([first[:12], second[12:]]), abs=1e-9), p.name


@pytest.mark.parametrize(
    "name", ["switching", "sensory+vector+repeat", POPULATION, "sensory+states"]
)
def test_a_pooled_fit_scores_the_sum_of_its_subjects(name):
    shown = design(500, subject=["01", "b", "c"], prior=[1], prior_mean=[90], block=[1, 2])
    shown = shown.where((shown.table["subject"] != "c") | (shown.table["coherence"] > 0.2))
    trials = Observer("switching").simulate(shown)
    result = fit(name, trials, pool=True, per={"lapse": "subject"}, **QUICK)
    observer, parameters = result.observers[name], result.parameters
    assert parameters.query("parameter == 'lapse'")["condition"].tolist() == ["01", "b", "c"]
    each = [observer.log_likelihood(own, parameters) for _, own in trials.split("subject")]
    assert result.table["log_likelihood"].item() == pytest.approx(sum(each), abs=1e-6)


def test_split_values_are_those_of_separate_fits():
    trials = Observer("sensory").simulate(design(1500, subject=["a", "b"]))
    held = {"kappa_motor": 40}
    per = {"kappa_evidence": "subject,coherence", "lapse": "subject"}
    pooled, apart = (
        fit("sensory", trials, fixed=held, jobs=1, **o) for o in ({"pool": True, "per": per}, {})
    )
    assert pooled.table["n_parameters"].item() == 6
    assert pooled.table["aic"].item() == pytest.approx(apart.table["aic"].sum(), abs=0.02)


def test_each_folds_noise_has_its_unit():
    shown = design(400, True, block=[1, 2], **{"dots.duration": [0.05, 0.2]})
    observer = Observer(POPULATION).with_bank(shown, BANKS)
    rows = fit(observer, observer.simulate(shown), folds=2, starts=1).fold_parameters
    assert rows.query("parameter == 'noise'")["noise_unit"].tolist() == [observer.noise_unit] * 2


def test_recovery_and_sweeps_follow_the_stimuli():
    shown = design(1500, True, **{"dots.duration": [0.05, 0.2]})
    found = recover(POPULATION, shown, {"noise": 0.3, "lapse": 0.03}, 1, **QUICK).parameters
    assert (found["z"].abs().fillna(0) < 3).all()
    observer = Observer(POPULATION).with_bank(shown, BANKS)
    halved = {"noise": 0.6, "lapse": 0.03, "noise_unit": observer.noise_unit / 2}
    truth = recover(POPULATION, shown, halved, 1, **QUICK).truth
    assert truth["true_value"].tolist() == pytest.approx([0.3, 0.03])
    trials = observer.simulate(shown)
    swept = sweep({"dots.speed": [2.8, 4]}, trials, POPULATION, **QUICK)
    assert len(swept.banks) == 8
    alone = fit(POPULATION, trials, **QUICK).table["log_likelihood"].item()
    assert swept.fits["log_likelihood"][0] == pytest.approx(alone)


def test_a_pooled_fit_of_labelled_stimuli_can_be_simulated_from_its_files(command, tmp_path):
    shown = design(400, subject=["a", "b"], kind=["old", "new"], block=range(4))
    Observer("sensory").simulate(shown).save(tmp_path / "trials.csv")
    (tmp_path / "lab.toml").write_text(
        "[dots]\ncount = 40\naperture = 3\nduration = 0.1\n"
        "[conditions.kind.old]\n[conditions.kind.new]\n"
        '"dots.noise" = "position"\n"dots.speed" = 4\n'
    )
    common = "--config", "lab.toml", "--samples", 400, "--jobs", 1
    split = "--pool", "--per", "noise=subject", "--per", "lapse=kind", "--folds", 2, "--starts", 1
    command("fit", "trials.csv", "--observer", POPULATION, *split, *common, "--out", "fit")
    parameters = read_parameters(tmp_path / "fit/parameters.csv")
    conditions = {"kind": {"old": {}, "new": {"dots.noise": "position", "dots.speed": 4}}}
    trials = read_trials(tmp_path / "trials.csv", conditions=conditions)
    observer = Observer(POPULATION).with_bank(trials, BANKS)
    score = pd.read_csv(tmp_path / "fit/fits.csv")["log_likelihood"].item()
    assert observer.log_likelihood(trials, parameters) == pytest.approx(score)
    banks = [word for bank in observer.banks.values() for word in ("--bank", bank.path)]
    like = "--like", "trials.csv", "--params", "fit/parameters.csv"
    command("simulate", POPULATION, *like, *common, *banks, "--out", "again.csv")
    again = read_trials(tmp_path / "again.csv")
    assert again.table["estimate"].equals(observer.simulate(trials, parameters).table["estimate"])


@pytest.mark.parametrize("source", ["population", "motion-energy", "per-dot"])
def test_a_staircase_matches_banks_at_its_own_levels(source):
    levels = np.geomspace(0.1, 0.5, 150).round(4)
    table = pd.DataFrame({"coherence": levels, "direction": 40, "estimate": 0, "prior": 1})
    trials = read_trials(table.assign(prior_mean=100, estimate=np.arange(150) * 2), period=360)
    values = {"kappa_prior": 1.5, "kappa_motor": 30, "lapse": 0.01}
    values |= {"population": {"noise": 0.1}, "per-dot": {"kappa_dot": 1}}.get(source, {})
    options, name = replace(BANKS, samples=2000), f"bayes-mean+{source}"
    observer = Observer(name).with_bank(trials, options)
    assert len(observer.bank.coherences) <= 9
    # Five evenly spread levels stand for the staircase in what the observer expects.
    some = trials.where(np.arange(150) % 30 == 15)
    exact = Observer(name).with_bank(some, options).predict(some, values)
    found = observer.predict(trials, values)[15::30]
    assert found.sum(axis=1) == pytest.approx(1, abs=5e-4)
    assert np.abs((found - exact).cumsum(axis=1)).max() < 1.63 * np.sqrt(2 / 2000)  # Kolmogorov's


def test_a_staircase_follows_a_posterior_mean_that_moves_between_rungs():
    """Against the mean of the observer's own likelihoods, interpolated at each level."""
    levels, angles = np.geomspace(0.1, 0.5, 20).round(4), np.radians(np.arange(360))
    trials = read_trials(
        pd.DataFrame({"coherence": levels, "direction": 0, "estimate": np.arange(20) * 17}).assign(
            prior=1, prior_mean=130
        ),
        period=360,
    )
    observer = Observer("bayes-mean+motion-energy").with_bank(trials, replace(BANKS, samples=2000))
    found = observer.predict(trials, {"kappa_prior": 1, "kappa_motor": 60, "lapse": 0})
    bank, apart = observer.bank, np.subtract.outer(range(360), range(360)) % 360
    distances = []
    for level, masses in zip(levels, found, strict=True):
        rungs, _, weights = Ladder({"coherence": (0, 1)}, SMALL.dots).blend([Stimulus(level)])
        logs = sum(
            weight * Density(bank._histograms((0,), 1)[bank._level(rung), 0, 0], None).log_masses
            for (rung, _), (weight,) in zip(rungs, weights, strict=True)
        )
        means = np.angle(np.exp(logs[apart] + np.cos(angles - angles[130])) @ np.exp(1j * angles))
        expected = np.exp(logs) @ np.exp(60 * np.cos(angles - means[:, None]))
        distances.append(np.abs(masses - expected / expected.sum()).sum() / 2)
    # Where evidence and prior are equally strong the mean jumps, which no blend follows exactly.
    assert np.mean(distances) < 0.005
    assert np.median(distances) < 0.001


def test_a_staircase_needs_a_law(shared):
    trials = read_trials(shared / "cases/staircase.csv.gz")
    with pytest.raises(InputError, match=r"\+power-law"):
        fit("sensory,switching", trials)
    aic = fit("sensory+power-law,switching+power-law", trials, jobs=1, starts=2).table["aic"]
    assert aic[1] > aic[0] - 2


def own_dots(count, choices=False, **levels):
    trials = design(count, choices, **levels)
    return trials, SMALL.dots.simulate(trials.table["coherence"], trials.table["direction"], seed=5)


@pytest.mark.parametrize(
    ("rule", "noise"), list(product(["sensory", "bayes-mean", "bayes-map"], [0, 1e-4, 0.05, 0.4]))
)
def test_each_trials_dots_match_a_simulation(rule, noise):
    trials, dots = own_dots(6, prior=[1], prior_mean=[100])
    trials, generator = with_dots(trials, dots, SMALL), np.random.default_rng(0)
    observer = Observer(f"{rule}+population").with_bank(trials, BANKS)
    values = {"noise": noise, "kappa_motor": 60, "lapse": 0}
    found = observer.predict(trials, values | ({} if rule == "sensory" else {"kappa_prior": 2}))
    shares = trials.table["coherence"].value_counts().sort_index()
    population, angles = Population(observer.bank, noise, shares), np.radians(np.arange(360))
    log_prior = 2 * np.cos(angles - np.radians(100)) * (rule != "sensory")
    for responses, masses in zip(SMALL.filters.respond(dots), found, strict=True):
        size = noise * observer.bank.baseline
        noisy = responses + generator.normal(0, size, (4000 if noise else 1, *responses.shape))
        logs = population.log_likelihoods(noisy) + log_prior
        percepts = angles[logs.argmax(axis=1)]
        if rule == "bayes-mean":
            percepts = np.angle(np.exp(logs) @ np.exp(1j * angles))
        expected = np.exp(60 * np.cos(angles - percepts[:, None])).sum(axis=0)
        assert np.abs((masses - expected / expected.sum()).cumsum()).max() < 0.04


@pytest.mark.parametrize("choices", [False, True])
def test_true_dots_beat_the_bank_and_shuffled_dots_do_not(choices):
    trials, dots = own_dots(400, choices)
    bank = Observer(POPULATION).with_bank(trials, BANKS).bank
    generator, table = np.random.default_rng(0), trials.table
    seen = np.angle(Population(bank, 0.1).vectors(dots, seed=1))
    said = np.degrees(generator.vonmises(seen, 50)).round() % 360
    trials = trials.with_estimates(180.0 * (np.cos(seen) < 0) if choices else said, "")
    alike = table.index.to_series().groupby([table["coherence"], table["direction"]])
    shuffled = dots.take(alike.transform(lambda rows: np.roll(rows, 1)).to_numpy())
    true, none, wrong = (fit(POPULATION, trials, dots=d, **QUICK) for d in (dots, None, shuffled))
    best, plain, worst = (each.table["log_likelihood"].item() for each in (true, none, wrong))
    assert best > plain + 20
    assert worst < plain
    assert values_of(true)["noise"] == pytest.approx(0.1, rel=0.25)


def test_own_dots_of_several_durations_give_thresholds_and_folds():
    trials = design(120, True, block=range(4), **{"dots.frames": [6, 10]})
    table, short = trials.table, (trials.table["dots.frames"] == "6").to_numpy()
    xy = SMALL.dots.simulate(table["coherence"], table["direction"]).xy.copy()
    xy[short, 6:] = np.nan
    dots = Dots.recorded(xy, SMALL.dots)
    shown = with_dots(trials, dots, SMALL)
    observer, truth = Observer(POPULATION).with_bank(shown, BANKS), {"noise": 0.2, "lapse": 0}
    brief = SMALL.replace({"dots.frames": 6})
    alone = with_dots(
        design(120, True, block=range(4)), Dots.recorded(xy[:, :6], brief.dots), brief
    )
    columns = shown.shown_columns
    assert shown.table[columns].to_numpy()[short] == pytest.approx(
        alone.table[columns].to_numpy()[short],
        abs=1e-4 * np.abs(alone.table[columns].to_numpy()).max(),
    )
    said = observer.simulate(shown, truth)
    result = fit(POPULATION, said, folds=2, fixed=truth, **QUICK)
    scores = result.table[["log_likelihood", "held_out_log_likelihood"]].iloc[0].tolist()
    assert scores == pytest.approx([observer.log_likelihood(said, truth)] * 2, abs=0.5)
    # A threshold is for the stimulus in general, whichever dots happened to be shown.
    plain = fit(POPULATION, trials, fixed=truth, **QUICK).thresholds["threshold"]
    assert result.thresholds["threshold"].tolist() == pytest.approx(plain.tolist(), nan_ok=True)


def test_dots_are_read_from_a_file_and_checked(command, tmp_path):
    trials, dots = own_dots(60)
    shown = with_dots(trials, dots, SMALL)
    observer = Observer(POPULATION).with_bank(shown, BANKS)
    observer.simulate(shown).save(tmp_path / "trials.csv")
    np.save(tmp_path / "dots.npy", dots.xy)
    line = "fit", "trials.csv", "--observer", POPULATION, "--dots", "dots.npy", "--jobs", 1
    command(*line, "--bank", observer.bank.path, "--out", "fit")
    score = observer.log_likelihood(
        observer.simulate(shown), read_parameters(tmp_path / "fit/parameters.csv")
    )
    assert pd.read_csv(tmp_path / "fit/fits.csv")["log_likelihood"].item() == pytest.approx(
        score, abs=1e-3
    )
    for wrong, options, message in (
        (dots.take(np.arange(59)), QUICK, "59 trial"),
        (dots, {}, "10 frames of about 40 dots"),
    ):
        with pytest.raises(InputError, match=message):
            fit(POPULATION, trials, dots=wrong, cache=tmp_path, **options)
    with pytest.raises(InputError, match=r"Only \+population"):
        fit("sensory", trials, dots=dots)
    assert not list(tmp_path.glob("*.h5"))


def test_a_bank_can_be_read_while_it_is_open_elsewhere():
    bank = motion_energy_bank(SMALL.dots, coherences=[0.15, 0.4], samples=400)
    with h5py.File(bank.path) as file:
        assert np.array_equal(open_bank(bank.path).responses, file["responses"])
