"""What the trials cannot inform is refused, and what they can is not biased."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from scipy.stats import vonmises

from motionsim import InputError
from observers import Observer, fit, paper_design, read_trials

RIGHT = np.arange(200) % 4 > 0


@pytest.mark.parametrize(
    "name",
    [
        *(f"sensory+{word}" for word in ("repeat", "bias", "serial", "efficient")),
        *("switching", "bayes-mean", "bayes-map+cardinal"),
    ],
)
def test_a_file_of_only_correct_cannot_inform_habits_or_priors(name):
    table = pd.DataFrame({"correct": RIGHT, "coherence": 0.1, "prior": 1, "prior_mean": 0})
    with pytest.raises(InputError, match="which option was picked"):
        fit(name, read_trials(table))


def test_a_wrong_answer_among_four_options_is_any_of_three():
    table = pd.DataFrame({"correct": RIGHT, "direction": [0, 90, 180, 270] * 50, "coherence": 0.1})
    trials, values = read_trials(table, options=4), {"sensitivity": 1.5, "lapse": 0.2}
    chance = 0.8 * ndtr(1.5 / np.sqrt(2)) ** 2 + 0.2 / 4  # the quadrant around the direction
    observer = Observer("sensory+vector")
    assert observer.log_likelihood(trials, values) == pytest.approx(
        150 * np.log(chance) + 50 * np.log(1 - chance), abs=0.01
    )
    simulated = observer.simulate(trials, values).table
    assert (simulated["estimate"] == simulated["direction"]).mean() == pytest.approx(
        chance, abs=0.1
    )
    result = fit(observer, trials, fixed={"lapse": 0}, jobs=1)
    assert result.psychometric["predicted"].item() == pytest.approx(0.75, abs=1e-3)
    assert not result.checks["misfit"].any()


def test_per_dot_evidence_refuses_durations_that_it_would_ignore():
    table = pd.DataFrame({"correct": RIGHT, "coherence": 0.1, "dots.duration": [0.1, 0.4] * 100})
    with pytest.raises(InputError, match=r"alike in dots\.duration"):
        fit("sensory+per-dot", read_trials(table))


@pytest.mark.parametrize("name", ["sensory+repeat", "sensory+states"])
def test_a_table_of_counts_has_no_order_to_remember(name):
    table = pd.DataFrame({"direction": [0, 0, 180, 180], "choice": [0, 180] * 2, "n": [9, 3, 2, 8]})
    with pytest.raises(InputError, match="the order of the trials"):
        fit(name, read_trials(table, {"count": "n"}))


@pytest.mark.parametrize("seed", range(4))
def test_without_a_prior_the_second_state_is_the_one_that_lapses_more(seed):
    truth = {"kappa_evidence": 20, "kappa_motor": 60, "lapse": 0.01, "state_lapse": 0.6}
    observer = Observer("sensory+states")
    trials = observer.simulate(paper_design(1500), truth | {"p_enter": 0.01, "p_leave": 0.05}, seed)
    rows = fit(observer, trials, seed=seed, jobs=1).parameters.set_index("parameter")
    assert rows["ci_high"]["lapse"] < 0.2 < rows["ci_low"]["state_lapse"]
    assert rows["value"]["p_enter"] < rows["value"]["p_leave"]


def around_a_boundary(sigma, repeats=1, **columns):
    """Choices in exactly the shares that this much noise gives, if they are repeated often."""
    offsets = sigma * np.array([-2.1, -1.2, -0.45, 0.3, 0.8, 1.6])
    shares = vonmises.cdf(np.radians(offsets), np.radians(sigma) ** -2)
    turned = np.arange(repeats) < np.round(shares * repeats)[:, None]
    table = pd.DataFrame({"direction": 90.3 + offsets.repeat(repeats), "boundary": 90.3})
    table = table.assign(choice=np.where(turned.ravel(), "ccw", "cw"), **columns)
    return read_trials(table, period=360, units="degrees")


@pytest.mark.parametrize("sigma", [0.2, 0.5, 1, 2.5])
@pytest.mark.parametrize("name", ["sensory", "sensory+vector", "bayes-map", "bayes-mean"])
def test_fine_discrimination_is_unbiased(name, sigma):
    result = fit(name, around_a_boundary(sigma, 1000), fixed={"lapse": 0}, starts=2, jobs=1)
    value = result.parameters["value"][0]
    found = np.degrees(1 / value if "vector" in name else value**-0.5)
    assert found == pytest.approx(sigma, rel=0.01)


@pytest.mark.parametrize("rule", ["bayes-map", "bayes-mean", "bayes-mean+vector"])
@pytest.mark.parametrize(
    ("sigma", "prior_sigma", "mean"),
    [(0.3, 18, 100), (1, 5, 100), (1, 1, 91), (2, 2, 88), (6, 9, 99)],
)
def test_a_fine_choice_under_a_prior_has_its_closed_form(rule, sigma, prior_sigma, mean):
    trials = around_a_boundary(sigma, prior=1, prior_mean=mean)
    kappa, kappa_prior = np.radians(sigma) ** -2, np.radians(prior_sigma) ** -2
    evidence = {"sensitivity": np.sqrt(kappa)} if "vector" in rule else {"kappa_evidence": kappa}
    found = Observer(rule).predict(trials, evidence | {"kappa_prior": kappa_prior, "lapse": 0})
    # The mode is on the boundary when the evidence's pull cancels the prior's.
    crossing = -np.arcsin(kappa_prior / kappa * np.sin(np.radians(mean - 90.3)))
    expected = vonmises.cdf(np.radians(trials.table["direction"] - 90.3) - crossing, kappa)
    assert found[:, 180] == pytest.approx(expected, abs=0.005)


def test_a_read_out_that_bins_would_bias_is_refused():
    with pytest.raises(InputError, match="more finely than 2°"):
        fit("bayes-sampling", around_a_boundary(0.8, 200), fixed={"lapse": 0}, starts=1, jobs=1)
