"""Thresholds and their intervals, against closed forms and a plain profile likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from observers import fit, read_trials
from observers.report.findings import findings

NAME, LEVELS = "sensory+vector+power-law", np.array([0.02, 0.04, 0.08, 0.16])


def choices(threshold, lapse, count, seed, subject="1", levels=LEVELS):
    """From someone whose accuracy, lapses included, is 81.6% at the threshold."""
    generator, coherence = np.random.default_rng(seed), np.resize(levels, count)
    gain = ndtri((0.816 - lapse / 2) / (1 - lapse)) / threshold
    right = generator.random(count) < (1 - lapse) * ndtr(gain * coherence) + lapse / 2
    return pd.DataFrame({"subject": subject, "coherence": coherence, "correct": right})


def best_through(table, coherence, with_lapses):
    """The best log-likelihood of a curve that is 81.6% right at this coherence."""
    counts = table.groupby("coherence")["correct"].agg(["sum", "size"])

    def loss(values):
        exponent, lapse = values
        target = (0.816 - lapse / 2) / (1 - lapse) if with_lapses else 0.816
        strength = ndtri(target) * (counts.index / coherence) ** exponent
        chance = (1 - lapse) * ndtr(strength) + lapse / 2
        return -counts["sum"] @ np.log(chance) - (counts["size"] - counts["sum"]) @ np.log1p(
            -chance
        )

    bounds = [(0.05, 6), (1e-6, 0.36 if with_lapses else 0.99)]
    starts = [1, 0.01], [2, 0.3], [0.5, 0.1]
    return -min(minimize(loss, start, bounds=bounds, method="Nelder-Mead").fun for start in starts)


@pytest.mark.parametrize("suffix", ["", "_without_lapses"])
def test_an_interval_ends_where_the_best_fit_is_1_92_nats_worse(suffix):
    table = choices(0.06, 0.1, 2400, 0, levels=0.01 * 2 ** np.arange(0, 6, 0.5))
    result = fit(NAME, read_trials(table), jobs=1)
    (row,), top = result.thresholds.to_dict("records"), result.table["log_likelihood"][0]
    ends = [row[f"{name}{suffix}"] for name in ("ci_low", "threshold", "ci_high")]
    drops = [top - best_through(table, coherence, not suffix) for coherence in ends]
    assert drops == pytest.approx([1.92, 0, 1.92], abs=0.15)
    assert row["threshold"] > row["threshold_without_lapses"] and row[f"beyond{suffix}"] == ""


def test_poor_performers_are_above_the_range_and_still_counted():
    people = [choices(0.225, 0.02, 800, seed, f"poor {seed}") for seed in range(4)]
    people += [choices(0.05, 0.02, 800, 9, "good"), choices(0.008, 0.02, 800, 9, "keen")]
    result = fit(NAME, read_trials(people), jobs=1)
    table = result.thresholds.set_index("subject")
    poor = table[table.index.str.startswith("poor")]
    assert (poor["beyond"] == "above").all() and poor["threshold"].isna().all()
    assert np.isinf(poor["ci_high"]).all() and poor["ci_low"].between(0.1, 0.16).all()
    assert table.loc["keen", ["beyond", "ci_low"]].tolist() == ["below", 0]
    assert table.loc["good", "ci_low"] < 0.05 < table.loc["good", "ci_high"]
    assert (
        "above the coherences shown at the median of 6 subjects, counting 4 above and 1 below"
        in " ".join(findings(result))
    )


def test_the_median_counts_those_beyond_the_range():
    thresholds = [0.04, 0.06, 0.09, 0.4, 0.5]
    result = fit(NAME, read_trials([choices(t, 0, 800, 0, str(t)) for t in thresholds]), jobs=1)
    third = result.thresholds.set_index("subject").loc["0.09", "threshold"]
    assert f"{third:.1%} at the median of 5 subjects, counting 2 above" in " ".join(
        findings(result)
    )


@pytest.mark.parametrize("column", ["threshold", "observer", "ci_low"])
def test_a_users_column_never_takes_the_place_of_ours(column):
    table = pd.concat(
        choices(t, 0, 600, 0).assign(**{column: name}) for name, t in (("1.1", 0.04), ("1.10", 0.1))
    )
    result = fit(NAME, read_trials(table), per={"gain": column}, jobs=1)
    found = result.thresholds
    assert found["observer"].tolist() == [NAME] * 2
    assert found.set_index(f"file_{column}")["threshold"].to_dict() == pytest.approx(
        {"1.1": 0.04, "1.10": 0.1}, rel=0.2
    )
    score = result.observers[NAME].log_likelihood(result.trials, result.parameters)
    assert score == pytest.approx(result.table["log_likelihood"][0])


def test_a_parameter_whose_name_ends_in_lapse_is_not_a_lapse(monkeypatch):
    from likelihoods.evidence import SOURCES
    from observers import Parameter, evidence_source

    monkeypatch.setitem(SOURCES, "narrowing", None)

    @evidence_source("narrowing", [Parameter("collapse", (5, 50))])
    def narrowing(stimulus, collapse):
        return collapse * stimulus.coherence * np.cos(np.radians(np.arange(360)))

    result = fit("sensory+narrowing", read_trials(choices(0.05, 0, 1200, 0)), jobs=1)
    assert result.thresholds["threshold_without_lapses"].item() == pytest.approx(0.05, rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_a_guesser_has_no_bounded_threshold_without_lapses(seed):
    table = pd.DataFrame({"coherence": np.resize(LEVELS, 300)})
    table["correct"] = np.random.default_rng(seed).random(300) < 0.5
    (row,) = fit(NAME, read_trials(table), jobs=1).thresholds.itertuples()
    assert (row.beyond, row.ci_low_without_lapses, row.ci_high_without_lapses) == (
        "above",
        0,
        np.inf,
    )


def test_a_level_at_ceiling_can_give_way():
    table = pd.DataFrame({"coherence": np.repeat([0.02, 0.04, 0.08, 0.16, 0.32], 40)})
    trials = read_trials(table.assign(correct=(table["coherence"] > 0.1) | (table.index % 2 == 0)))
    free = fit("sensory+vector", trials, jobs=1)
    held = fit("sensory+vector", trials, fixed={"sensitivity[0.16]": 1.9}, jobs=1)
    assert free.table["log_likelihood"][0] - held.table["log_likelihood"][0] < 1.92
    assert free.thresholds["ci_high"][0] > held.thresholds["threshold"][0] > 0.13
