"""In a pooled fit, subjects are the sample."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import t as student

from observers import fit, read_trials

HELD = {"pool": True, "fixed": {"lapse": 0}, "jobs": 1}


def people(sensitivities, count=1000, levels=(0.1,)):
    """At 10% coherence each has this sensitivity, and the even ones are in group x."""
    generator, coherence = np.random.default_rng(0), np.resize(levels, count)
    return pd.concat(
        pd.DataFrame({"subject": f"s{n}", "group": "xy"[n % 2], "coherence": coherence}).assign(
            correct=generator.random(count) < ndtr(sensitivity * coherence / 0.1)
        )
        for n, sensitivity in enumerate(sensitivities)
    )


def t_interval(accuracies):
    """For the sensitivity of the mean accuracy, by the delta method."""
    centre = ndtri(accuracies.mean())
    error = accuracies.sem() * np.sqrt(2 * np.pi) * np.exp(centre**2 / 2)
    return centre, student.ppf(0.975, len(accuracies) - 1) * error


def test_a_groups_interval_is_students_over_its_subjects():
    table = people(np.random.default_rng(1).uniform(0.4, 1.2, 14))
    found = fit("sensory+vector", read_trials(table), per={"sensitivity": "group"}, **HELD)
    for row in found.parameters.query("not fixed").itertuples():
        members = table[table["group"] == row.condition]
        centre, half = t_interval(members.groupby("subject")["correct"].mean())
        assert row.value == pytest.approx(centre, abs=2e-3)
        assert (row.ci_high - row.ci_low) / 2 == pytest.approx(half, rel=0.05)
        assert row.se == pytest.approx(half / 1.96, rel=0.05)


def test_a_group_of_one_has_no_bounded_interval():
    found = fit(
        "sensory+vector", read_trials(people([0.5, 0.8, 1])), per={"sensitivity": "group"}, **HELD
    )
    rows = found.parameters.set_index("condition")
    assert np.isfinite(rows["se"]["x"]) and np.isinf(rows["se"]["y"])


def test_a_subjects_own_value_has_the_interval_of_a_fit_to_them_alone():
    trials = read_trials(people([0.4, 0.8, 1.3]))
    pooled = fit("sensory+vector", trials, per={"sensitivity": "subject"}, **HELD).parameters
    apart = fit("sensory+vector", trials, **HELD | {"pool": False}).parameters
    columns = ["value", "ci_low", "ci_high"]
    assert pooled.query("not fixed")[columns].to_numpy() == pytest.approx(
        apart.query("not fixed")[columns].to_numpy(), abs=3e-3
    )


def test_a_shared_threshold_is_as_uncertain_as_its_subjects_make_it():
    table = people(np.random.default_rng(2).uniform(0.6, 1.6, 10), 1200, (0.04, 0.08, 0.16))
    options = HELD | {"fixed": {"lapse": 0, "exponent": 1}}
    result = fit("sensory+vector+power-law", read_trials(table), **options)
    gain = result.parameters.set_index("parameter").loc["gain"]
    expected = ndtri(0.816) / gain[["ci_high", "value", "ci_low"]].to_numpy(float)
    assert expected[2] / expected[0] > 1.3
    for row in result.thresholds[["ci_low", "threshold", "ci_high"]].to_numpy():
        assert row == pytest.approx(expected, rel=0.02)
