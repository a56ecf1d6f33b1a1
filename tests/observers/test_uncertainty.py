"""Errors and intervals, against independent values and against how often they hold the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from likelihoods import motion_energy_bank, per_dot_bank
from observers import Observer, Trials, fit, paper_design, read_trials
from observers.results.compare import interval
from tests.reference import switching as reference
from tests.reference.observers import log_von_mises
from tests.reference.switching import TRUTH, concentration, resultant, small_design


@pytest.fixture(scope="module")
def regular():
    trials = Observer("switching").simulate(small_design(4000), TRUTH)
    parameters = fit("switching", trials).parameters
    keys = list(reference.by_key(parameters))
    return parameters, lambda x: reference.log_likelihood(
        trials.table, dict(zip(keys, x, strict=True))
    )


def test_errors_are_those_of_the_numerical_hessian(regular):
    parameters, score = regular
    top = parameters["value"].to_numpy()
    steps = np.diag(top / 100)
    second = [
        [
            score(top + a + b) - score(top + a - b) - score(top - a + b) + score(top - a - b)
            for a in steps
        ]
        for b in steps
    ]
    curvature = -np.array(second) / (4 * np.outer(top, top) / 100**2)
    errors = np.sqrt(np.diag(np.linalg.inv(curvature)))
    assert parameters["se"].tolist() == pytest.approx(errors, rel=0.1)
    assert set(parameters["inseparable_from"]) == {""}


@pytest.mark.parametrize(("at", "end"), [(1, "ci_low"), (1, "ci_high"), (5, "ci_low")])
def test_an_interval_ends_where_the_best_fit_is_1_92_nats_worse(regular, at, end):
    parameters, score = regular
    top = parameters["value"].to_numpy()
    others = minimize(
        lambda logs: -score(np.insert(np.exp(logs), at, parameters[end][at])),
        np.log(np.delete(top, at)),
        method="SLSQP",
        bounds=[(each - 1, each + 1) for each in np.log(np.delete(top, at))],
    )
    assert score(top) + others.fun == pytest.approx(1.92, abs=0.2)


@pytest.mark.parametrize("subjects", [3, 12])
def test_intervals_over_subjects_cover_95_percent(subjects):
    groups = np.random.default_rng(0).normal(5, 2, (1500, subjects))
    _, low, high = np.transpose([interval(pd.Series(group)) for group in groups])
    assert np.mean((low < 5) & (high > 5)) == pytest.approx(0.95, abs=0.015)


def one_level(trials, seed):
    return Trials(paper_design(trials, seed).table.assign(coherence=0.12, prior="one"))


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("switching", {"kappa_evidence": 6, "kappa_prior": 3, "kappa_motor": 30, "lapse": 0.03}),
        ("sensory", {"kappa_evidence": 200, "kappa_motor": 12, "lapse": 0.03}),
    ],
)
def test_errors_cover_the_truth_with_one_coherence(name, truth):
    subjects = (Observer(name).simulate(one_level(600, seed), truth, seed) for seed in range(15))
    table = pd.concat(fit(name, each, starts=2).parameters for each in subjects)
    true = table["parameter"].map(truth)
    assert true.between(table["ci_low"], table["ci_high"]).mean() > 0.88
    assert ((table["value"] - true).abs() > 1.96 * table["se"]).mean() < 0.12


def check_inseparable(result, truth):
    rows = result.parameters.set_index("parameter").loc[["kappa_evidence", "kappa_motor"]]
    assert not np.isfinite(rows["se"]).any()
    assert "kappa_motor" in rows["inseparable_from"]["kappa_evidence"]
    assert "kappa_evidence" in rows["inseparable_from"]["kappa_motor"]
    assert ((rows["ci_low"] < truth) & (rows["ci_high"] > truth)).all()
    (known,) = result.precision.itertuples()
    assert abs(known.kappa_overall - concentration(resultant(truth).prod())) < 2.5 * known.se
    return known


@pytest.mark.parametrize("truth", [(200, 12), (12, 200), (30, 30)])
def test_one_coherence_gives_only_the_overall_precision(truth):
    values = {"kappa_evidence": truth[0], "kappa_motor": truth[1], "lapse": 0}
    trials = Observer("sensory").simulate(one_level(2000, 0), values)
    known = check_inseparable(fit("sensory", trials, fixed={"lapse": 0}), np.array(truth))
    # The estimate and the Fisher information of a single von Mises.
    length = np.cos(np.radians(trials.table["estimate"] - trials.table["direction"])).mean()
    kappa = concentration(length)
    assert (known.subject, known.observer, known.condition) == ("1", "sensory", "0.12")
    assert known.kappa_overall == pytest.approx(kappa, rel=0.01)
    assert known.se == pytest.approx((2000 * (1 - length / kappa - length**2)) ** -0.5, rel=0.1)


def test_the_shared_file_of_one_coherence(shared):
    result = fit("sensory", read_trials(shared / "cases/one_level.csv"))
    check_inseparable(result, np.array([200, 12]))


def test_fixing_the_motor_noise_gives_the_evidence_an_error():
    values = {"kappa_evidence": 8, "kappa_motor": 40, "lapse": 0.02}
    trials = Observer("sensory").simulate(one_level(1000, 0), values)
    result = fit("sensory", trials, fixed={"kappa_motor": 40})
    row = result.parameters.iloc[0]
    assert abs(row["value"] - 8) < 2.5 * row["se"] < 2 and result.precision.empty


@pytest.fixture(scope="module")
def blank():
    return Trials(paper_design(400).table.assign(coherence=0.0, prior="one"))


@pytest.mark.parametrize("rule", ["bayes-mean", "bayes-map", "switching"])
@pytest.mark.parametrize("build", [motion_energy_bank, per_dot_bank])
def test_without_coherence_any_prior_at_all_decides(rule, build, blank):
    observer = Observer(rule, build(coherences=[0], samples=100))
    values = {"kappa_motor": 20, "lapse": 0}
    values |= {"kappa_dot": 2} if build is per_dot_bank else {}
    for kappa in (1e-9, 1e-6, 1e-3, 50):
        masses = observer.predict(blank, values | {"kappa_prior": kappa})
        assert np.allclose(masses, np.exp(log_von_mises(225, 20)), atol=1e-6)
    assert np.allclose(observer.predict(blank, values | {"kappa_prior": 0}), 1 / 360)


def test_without_coherence_the_priors_strength_is_unknown(blank):
    observer = Observer("bayes-mean", motion_energy_bank(coherences=[0], samples=100))
    trials = observer.simulate(blank, {"kappa_prior": 2, "kappa_motor": 20, "lapse": 0.05})
    row = fit(observer, trials).parameters.iloc[0]
    assert row[["parameter", "se", "ci_low", "ci_high"]].tolist() == [
        "kappa_prior",
        np.inf,
        0,
        np.inf,
    ]


def test_a_prior_that_shows_only_without_coherence_gets_an_interval_from_zero():
    design = Trials(small_design(600).table.replace({"coherence": {0.06: 0.0}}).assign(prior="a"))
    observer = Observer("bayes-mean", motion_energy_bank(coherences=[0, 0.24], samples=300))
    trials = observer.simulate(design, {"kappa_prior": 1e-6, "kappa_motor": 20, "lapse": 0.05})
    row = fit(observer, trials).parameters.iloc[0]
    assert row["ci_low"] == 0 and 0.05 < row["ci_high"] < 2 and row["se"] > row["value"] / 2


def test_the_shared_file_with_zero_coherence(shared):
    trials = read_trials(shared / "cases/zero_coherence.csv.gz")
    table = fit("bayes-mean+motion-energy", trials, samples=300).parameters
    priors = table[table["parameter"] == "kappa_prior"]
    assert not priors["value"].between(0, 0.01, inclusive="neither").any()
    assert not (priors["se"] < 0.01).any()


def test_a_per_dot_interval_ends_where_the_exact_fit_is_1_92_nats_worse():
    """Tables from a few samples, on which profiles are traced, misjudge the curvature."""
    observer = Observer("bayes-mean", per_dot_bank(coherences=[0.06, 0.24]))
    held = {"kappa_motor": 200, "lapse": 0.01, "kappa_dot": 1.5}
    trials = observer.simulate(small_design(4000), held | {"kappa_prior": 2})
    result = fit(observer, trials, fixed=held, starts=1, jobs=1)
    rows, drops = result.parameters, []
    for at in rows.index[~rows["fixed"]]:
        for end in ("ci_low", "ci_high"):  # the priors share no trial, so nothing need follow
            moved = rows.assign(value=rows["value"].mask(rows.index == at, rows[end]))
            drops.append(result.table["log_likelihood"][0] - observer.log_likelihood(trials, moved))
    assert drops == pytest.approx([1.92] * 4, abs=0.2)
