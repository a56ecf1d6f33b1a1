"""Checks of fits and the group comparison, against values worked out trial by trial."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from observers import Observer, fit, read_trials
from observers.report.findings import findings
from observers.report.misfits import misfits
from observers.results.checks import Checker, _scatter
from observers.results.compare import compare
from observers.results.exceedance import protected_exceedance
from observers.results.groups import by_coherence
from observers.results.scores import Score, Scorer

PLAIN = {"kappa_evidence": 8, "kappa_motor": 40, "lapse": 0.03}
LOG_EVIDENCE = np.array(
    [
        *([0, -1, -3], [0, -2, -1], [-1, 0, -2], [0, -0.5, -4]),
        *([0, -3, -3], [-2, 0, -1], [0, -1.5, -2.5], [0, 0.5, -1]),
    ]
)
PROTECTED = [0.638511, 0.209937, 0.151552]


def design(count=1200, subjects=1, choices=False, period=360):
    generator, size = np.random.default_rng(0), count * subjects
    angles = [0, 180] if choices else np.arange(period)
    table = {
        "subject": np.arange(size) // count,
        "block": np.arange(size) // 100,
        "coherence": generator.choice([0.1, 0.3], size),
        "direction": generator.choice(angles, size),
        "choice" if choices else "estimate": generator.choice(angles, size),
    }
    return read_trials(pd.DataFrame(table), period=period)


def fitted(name, trials, **options):
    return fit(name, trials, starts=1, jobs=1, **options)


def row(result, statistic, condition):
    return result.checks.set_index(["statistic", "condition"]).loc[statistic, condition]


@pytest.mark.parametrize("period", [360, 180])
def test_each_statistic_is_its_definition(period):
    trials = Observer("sensory").simulate(design(400, period=period), PLAIN)
    result = fitted("sensory+repeat", trials)
    assert " ".join(result.checks) == (
        "subject observer statistic condition observed predicted low high misfit"
    )
    table, masses, scale = trials.table, result.predict("sensory+repeat"), 360 / period
    direction, said = trials.bins("direction"), trials.bins("estimate")
    before = pd.Series(said).groupby(table["block"]).shift().to_numpy()
    error = np.radians(np.arange(360) - direction[:, None])
    apart = (before - direction + 180) % 360 - 180
    degrees = np.degrees(np.sin(error)) / scale
    definitions = {
        ("precision", "coherence 30%"): (np.cos(error), table["coherence"] == 0.3),
        ("bias", f"directions 0–{period // 12 - 1}°"): (degrees, direction < 30),
        ("pull", "previous estimate"): (
            degrees * np.sign(apart)[:, None],
            (abs(apart) <= 90) & (apart != 0),
        ),
        ("repeats", "all"): (
            abs((np.arange(360) - before[:, None] + 180) % 360 - 180) <= 10,
            ~np.isnan(before),
        ),
        ("opposite", "all"): (np.cos(error) < np.cos(np.radians(149.5)), said >= 0),
    }
    if period == 180:
        assert "opposite" not in set(result.checks["statistic"])
        del definitions["opposite", "all"]
    for key, (score, own) in definitions.items():
        found = row(result, *key)
        assert found["observed"] == pytest.approx(score[np.arange(400), said][own].mean())
        assert found["predicted"] == pytest.approx((score * masses).sum(axis=1)[own].mean())

    # At the interval's end, Bernstein's bound equals this row's part of the false alarms.
    score, own = definitions["precision", "coherence 30%"]
    mean, square = ((score**power * masses).sum(axis=1)[own] for power in (1, 2))
    gap = mean.sum() - own.sum() * row(result, "precision", "coherence 30%")["low"]
    bound = np.exp(-(gap**2) / 2 / ((square - mean**2).sum() + (mean.max() + 1) * gap / 3))
    assert bound == pytest.approx(0.1 / result.checks["statistic"].nunique() / 2 / 2)


def test_the_scatter_of_blocks_has_the_moments_of_an_enumeration():
    chance = np.array([0.9, 0.8, 0.6, 0.7, 0.95, 0.5, 0.85])
    block, condition = np.array([0, 0, 1, 1, 2, 2, 2]), np.array([0, 1, 0, 1, 0, 0, 1])
    variance, outcomes = chance * (1 - chance), np.array(list(product([0, 1], repeat=7)))
    fourth = variance * (1 - 6 * variance)
    found = np.array(
        [_scatter(Score(each, chance, variance, fourth), block, condition) for each in outcomes]
    )
    weights = np.where(outcomes, chance, 1 - chance).prod(axis=1)
    mean = weights @ found[:, 0]
    assert found[0, 1:] == pytest.approx([mean, weights @ (found[:, 0] - mean) ** 2])


@pytest.mark.parametrize(("subjects", "choices"), [(1, False), (3, False), (2, True)])
def test_a_true_observer_seldom_fails_a_check(subjects, choices):
    observer, like = Observer("sensory"), design(600, subjects, choices)
    values = {"kappa_evidence": 3, "lapse": 0.002} | ({} if choices else {"kappa_motor": 40})
    predictors, alarms = list(observer._applied(like, values, responses=False)), 0
    totals = observer.predict(like, values).cumsum(axis=1)
    for draws in np.random.default_rng(1).random((20, len(like), 1)):
        trials = like.with_estimates((totals < draws).sum(axis=1), "")
        alarms += Checker(trials)("sensory", Scorer(trials)(predictors))["misfit"].any()
    assert alarms < 2


@pytest.mark.parametrize(
    ("word", "statistic", "values"),
    [
        ("opposite", "opposite", {"p_opposite": 0.15}),
        ("serial", "pull", {"pull_direction": 12, "pull_estimate": 0, "kappa_serial": 1}),
        ("bias", "bias", {"bias_cos": 0, "bias_sin": 0.3, "bias_offset": 0}),
        ("repeat", "repeats", {"p_repeat": 0.15, "kappa_repeat": 100}),
        ("states", "drift", {"state_lapse": 0.6, "p_enter": 0.005, "p_leave": 0.005}),
    ],
)
def test_a_missed_effect_is_flagged_until_its_modifier_is_added(word, statistic, values):
    name = f"sensory+{word}"
    trials = Observer(name).simulate(design(), PLAIN | values)
    result = fitted(["sensory", name], trials, fixed=values)
    failed = result.checks[result.checks["misfit"]]
    assert set(failed["observer"]) == {"sensory"} and statistic in set(failed["statistic"])
    assert any(f"Try +{word}" in each for each in misfits(result, "sensory"))
    assert findings(result)[-1].startswith("None of")


def test_advice_never_names_a_modifier_that_is_there_or_would_be_refused():
    errors = np.random.default_rng(0).vonmises(0.5, 8, 600)
    result = fitted("sensory+vector", read_trials(pd.DataFrame({"error": np.degrees(errors)})))
    mean = np.degrees(np.sin(np.radians(np.degrees(errors).round())).mean())
    assert f"a bias to one side: {mean:.1f}° against a predicted 0.0°." in findings(result)[1]
    result.checks["misfit"] = True
    advice = " ".join(misfits(result, "sensory+vector"))
    assert not any(f"Try +{word}" in advice for word in ("vector", "bias", "efficient"))


def test_choices_are_checked_by_accuracy_and_option_and_pooled_fits_as_one():
    values = {"kappa_evidence": 1, "lapse": 0.02, "choice_bias": 1}
    trials = Observer("sensory+bias").simulate(design(600, 2, choices=True), values)
    result, table = fitted("sensory", trials, pool=True), trials.table
    assert set(result.checks["subject"]) == {"all"}
    assert set(result.checks["statistic"]) == {"precision", "bias", "repeats", "drift"}
    right = (table["estimate"] == table["direction"])[table["coherence"] == 0.1].mean()
    found = row(result, "precision", "coherence 10%")
    assert [found["observed"], found["predicted"]] == pytest.approx([right, right], abs=1e-3)
    first = row(result, "bias", "option 1")
    assert first["misfit"]
    assert first["observed"] == pytest.approx((table["estimate"] == trials.options()[:, 0]).mean())


def test_without_blocks_drift_is_between_runs_of_trials():
    like = design(800)
    parts = (Observer("sensory").simulate(like, PLAIN | {"lapse": each}) for each in (0, 0.5))
    said = np.where(np.arange(800) < 400, *(part.table["estimate"] for part in parts))
    table = like.table.assign(estimate=said, block=0, trial=np.arange(800))
    assert row(fitted("sensory", replace(like, table=table)), "drift", "all")["misfit"]


def test_drift_is_the_variance_between_blocks_over_that_predicted():
    like = design(800, choices=True)
    like = replace(like, table=like.table.assign(coherence=0.1))
    trials = Observer("sensory").simulate(like, {"kappa_evidence": 1, "lapse": 0})
    right = trials.table["estimate"] == trials.table["direction"]
    counts = right.groupby(trials.table["block"]).sum()
    found = row(fitted("sensory", trials), "drift", "all")
    assert found["observed"] == pytest.approx(counts.var() / (100 * right.var(ddof=0)), rel=1e-3)
    assert found["high"] == pytest.approx(chi2.isf(0.1 / 4 / 4, 7) / 7, rel=0.01)


def test_a_staircase_is_merged_into_six_ranges():
    groups = by_coherence(pd.Series(np.arange(60, 0, -1) / 100))
    assert groups.names == ["1–10%", "11–20%", "21–30%", "31–40%", "41–50%", "51–60%"]
    assert groups.of_trial.tolist() == np.repeat(range(5, -1, -1), 10).tolist()


def test_protected_exceedance_matches_published_toolboxes():
    assert protected_exceedance(LOG_EVIDENCE - 4e4) == pytest.approx(PROTECTED, abs=1e-6)
    assert protected_exceedance(np.zeros((5, 2000))) == pytest.approx(1 / 2000)
    assert protected_exceedance(np.zeros((3, 1))) == pytest.approx(1)
    assert protected_exceedance(np.tile([0.0, -900], (500, 1))) == pytest.approx([1, 0], abs=1e-9)


@pytest.mark.parametrize("scores", [["bic"], ["bic", "held_out_deviance"]])
def test_the_comparison_takes_held_out_scores_if_there_are_any_and_else_bic(scores):
    table = pd.DataFrame(product(range(8), "abc"), columns=["subject", "observer"])
    table[["aic", *scores]] = np.random.default_rng(0).normal(size=(24, 1 + len(scores)))
    table[scores[-1]] = -2 * LOG_EVIDENCE.ravel()
    found = compare(table, "b", lambda *_: 0)
    expected = found["observer"].map(dict(zip("abc", PROTECTED, strict=True)))
    assert found["protected_exceedance"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)
