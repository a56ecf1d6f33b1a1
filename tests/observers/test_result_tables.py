"""Every column of the tables of fits, sweeps and recoveries, against an independent value."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from likelihoods import motion_energy_bank
from motionsim import FilterBank, Setup
from observers import Observer, fit, read_trials, recover, sweep
from observers.fitting import optimum, search
from observers.model.model import Model
from observers.report.fits import fit_report
from tests.reference import switching as reference
from tests.reference.switching import TRUTH, by_key, small_design

T_OF_THREE = 4.302653  # Student's t at 0.975, with two degrees of freedom


@pytest.fixture(scope="module")
def subjects():
    """The third uses no prior, and subject n has n − 1 missing responses."""
    tables = []
    for n, strength in enumerate([TRUTH["kappa_prior"], 0.5, 0]):
        design = small_design(800, n, str(n + 1))
        table = Observer("switching").simulate(design, TRUTH | {"kappa_prior": strength}, n)
        tables.append(table.as_saved().assign(estimate=lambda t, n=n: t["estimate"][n:]))
    return read_trials(tables)


@pytest.fixture(scope="module")
def result(subjects):
    constraints = {"fixed": {"lapse": 0.05}, "bounds": {"kappa_motor": (1, 20)}}
    return fit("sensory,switching", subjects, folds=2, seed=3, starts=2, jobs=1, **constraints)


def own_rows(table, **labels):
    return table[(table[list(labels)] == pd.Series(labels)).all(axis=1)]


def check_scores(row, trials, parameters, count):
    score = reference.log_likelihood(trials, by_key(parameters))
    assert (row.n_trials, row.n_parameters) == (len(trials), count)
    assert (row.log_likelihood, row.aic, row.bic, row.monte_carlo_se) == pytest.approx(
        (score, 2 * count - 2 * score, count * np.log(len(trials)) - 2 * score, 0)
    )


def test_fits(result, subjects):
    assert len(result.table) == 6
    for row in result.table.itertuples():
        own = own_rows(result.parameters, subject=row.subject, observer=row.observer)
        trials = own_rows(subjects.table, subject=row.subject)
        check_scores(row, trials, own, {"sensory": 3, "switching": 5}[row.observer])
        assert (row.n_dropped, row.n_trials + row.n_dropped) == (int(row.subject) - 1, 800)
        ends = own["value"].isin([0, 1e4]) | (own["parameter"] == "kappa_motor") & (
            own["value"].isin([1, 20])
        )
        assert own["at_bound"].equals(ends) and row.n_at_bound == ends.sum()
        assert (row.optimizer, row.seed, row.version) == ("gradient", 3, version("motionsim"))
    assert result.table["n_at_bound"].sum() >= 3 and result.table["converged"].all()


def test_parameters(result):
    own = own_rows(result.parameters, subject="1", observer="switching")
    assert own[["parameter", "condition", "per", "fixed"]].to_numpy().tolist() == [
        ["kappa_evidence", "0.06", "coherence", False],
        ["kappa_evidence", "0.24", "coherence", False],
        ["kappa_prior", "20", "prior", False],
        ["kappa_prior", "80", "prior", False],
        ["kappa_motor", "", "", False],
        ["lapse", "", "", True],
    ]
    assert own["se"].isna().tolist() == [False] * 4 + [True] * 2


def test_the_counts_of_starts_and_evaluations(subjects, monkeypatch):
    calls, before_errors = [], []
    chances, by_gradient = Model.chances, search.by_gradient

    def with_a_worse_start(*arguments):
        first, *others = by_gradient(*arguments)
        return [first, *others, first._replace(value=first.value - 0.3)]

    monkeypatch.setattr(search, "by_gradient", with_a_worse_start)
    monkeypatch.setattr(Model, "chances", lambda *a: calls.append(1) or chances(*a))
    monkeypatch.setattr(
        optimum, "with_errors", lambda fitted, *_: before_errors.append(len(calls)) or fitted
    )
    row = fit("sensory", subjects.select("3"), starts=4, fixed={"kappa_motor": 40}).table.iloc[0]
    assert (row["starts"], row["starts_agreed"]) == (5, 4)
    assert row["evaluations"] == before_errors[0]


@pytest.mark.parametrize(("base", "other"), [("switching", "sensory"), ("sensory", "switching")])
@pytest.mark.parametrize("criterion", ["aic", "bic", "held_out_deviance"])
def test_comparison(result, criterion, base, other):
    scores = {name: own[criterion].to_numpy() for name, own in result.table.groupby("observer")}
    gaps = scores[other] - scores[base]
    half = T_OF_THREE * gaps.std(ddof=1) / np.sqrt(3)
    table = own_rows(result.comparison(base), criterion=criterion).set_index("observer")
    assert table.index.tolist() == ["switching", "sensory"]
    assert table.filter(regex="^(?!protected)").loc[other].to_dict() == pytest.approx(
        {
            "reference": base,
            "criterion": criterion,
            "mean_difference": gaps.mean(),
            "ci_low": gaps.mean() - half,
            "ci_high": gaps.mean() + half,
            "subjects_won": (gaps < -0.2).sum(),
            "subjects_best": (gaps < 0.2).sum(),
            "n_subjects": 3,
            "monte_carlo_se": 0,
            "within_monte_carlo_error": False,
        }
    )
    assert criterion != "bic" or 0 < table["subjects_best"][other] < 3


def test_switching(result):
    table = result.switching_probabilities
    assert len(table) == 3 * 2 * 2 and set(table["observer"]) == {"switching"}
    for row in table.itertuples():
        values = by_key(own_rows(result.parameters, subject=row.subject, observer="switching"))
        prior, evidence = values["kappa_prior", row.prior], values["kappa_evidence", row.coherence]
        assert row.p_prior == pytest.approx(prior / (prior + evidence))


def test_folds(result, subjects):
    listed = fit_report(result).tables["folds"]
    assert len(listed) == 3 * 4
    assert subjects.table.merge(listed, "left")["fold"].tolist() == result.folds.tolist()


def test_conditions(subjects):
    one = subjects.select("1")
    result = fit("switching", one, per_condition=True, fixed={"lapse": 0.05}, starts=1, jobs=1)
    assert len(result.conditions) == 4
    for row in result.conditions.itertuples():
        trials = own_rows(one.table, coherence=float(row.coherence), prior=row.prior)
        own = own_rows(result.parameters, coherence=row.coherence, prior=row.prior)
        check_scores(row, trials, own, 3)
    total = result.conditions["log_likelihood"].sum()
    assert result.table["bic"][0] == pytest.approx(12 * np.log(800) - 2 * total)


def test_sweep(subjects):
    options = {"samples": 200, "fixed": {"kappa_motor": 40}, "starts": 1, "jobs": 1}
    name, key = "sensory+motion-energy", "filters.pooling"
    swept, aics = sweep({key: ["centre", "full"]}, subjects, name, **options), {}
    for pooling in ("centre", "full"):
        alone = fit(name, subjects, setup=Setup(filters=FilterBank(pooling=pooling)), **options)
        aics[pooling], summary = alone.table["aic"], alone.observers[name].bank.summary()
        for table, expected in [
            (swept.fits, alone.table),
            (swept.parameters, alone.parameters),
            (swept.banks, summary),
            (swept.table, summary.merge(alone.table, "cross").assign(error="")),
        ]:
            own = table[table[key] == pooling].drop(columns=key).reset_index(drop=True)
            pd.testing.assert_frame_equal(own, expected)
    best, worst = sorted(aics, key=lambda pooling: aics[pooling].mean())
    gaps = aics[worst] - aics[best]
    half = T_OF_THREE * gaps.std() / np.sqrt(3)
    assert swept.comparison[key].tolist() == [best, worst]
    row = swept.comparison.iloc[1][["mean_difference", "ci_low", "ci_high", "subjects_best"]]
    assert row.tolist() == pytest.approx(
        [gaps.mean(), gaps.mean() - half, gaps.mean() + half, (gaps < 0.2).sum()]
    )


def test_monte_carlo_errors_of_differences_are_their_spread_over_bank_seeds(subjects):
    """Both observers and all subjects share a bank, so most of its error cancels."""
    trials = subjects.where(
        (subjects.table["coherence"] == 0.06) & (subjects.table["subject"] > "1")
    )
    names = "sensory,sensory+motion-energy,switching+motion-energy"
    fixed = {"kappa_evidence": 2, "kappa_prior": 0.1, "kappa_motor": 20, "lapse": 0.05}
    options = {"samples": 500, "fixed": fixed, "jobs": 1}
    results = [fit(names, trials, bank_seed=seed, **options) for seed in range(20)]
    own = own_rows(
        pd.concat(r.table for r in results), subject="2", observer="sensory+motion-energy"
    )
    assert own["log_likelihood"].std() / own["monte_carlo_se"].mean() == pytest.approx(1, abs=0.4)
    tables = [each.comparison("sensory+motion-energy") for each in results]
    table = own_rows(pd.concat(tables), criterion="aic")
    for name in ("sensory", "switching+motion-energy"):
        own = own_rows(table, observer=name)
        typical = np.sqrt((own["monte_carlo_se"] ** 2).mean())
        assert own["mean_difference"].std() / typical == pytest.approx(1, abs=0.4)
    within = table["mean_difference"].abs() < 1.96 * table["monte_carlo_se"]
    assert table["within_monte_carlo_error"].tolist() == within.tolist() and within.any()

    swept = sweep({"filters.pooling": ["full"]}, trials, names, **options).comparison
    expected = own_rows(results[0].comparison(swept["observer"][0]), criterion="aic")
    for column in ("monte_carlo_se", "within_monte_carlo_error"):
        assert swept[column].tolist() == pytest.approx(expected[column].tolist())


def test_bank_summaries():
    bank = motion_energy_bank(coherences=[0.06, 0.24], samples=200)
    for row, degrees in zip(bank.summary().itertuples(False), bank.evidence, strict=True):
        x, y = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        assert row._asdict() == pytest.approx(
            {
                "coherence": row.coherence,
                "resultant_length": np.hypot(x.mean(), y.mean()),
                "mean_cosine": x.mean(),
                "mean_cosine_se": np.sqrt(x.var() / 200),
                "bias": np.degrees(np.arctan2(y.mean(), x.mean())),
                "opposite_share": np.mean((degrees > 135) & (degrees < 225)),
            },
            abs=1e-5,
        )
    assert bank.summary()["coherence"].tolist() == [0.06, 0.24]


def test_recovery_and_confusion():
    names = ["switching", "bayes-map", "bayes-mean"]
    found = recover(names, small_design(600), TRUTH, repeats=1, starts=1, jobs=1)
    assert found.confusion.index.tolist() == found.confusion.columns.tolist() == names
    # With a von Mises prior and likelihood, the mode and the mean tie.
    assert found.confusion.to_numpy().tolist() == [[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]]
    for name in names:
        own = own_rows(found.parameters, observer=name)
        alone = fit(name, found.fits.trials.select([f"{name} 1"]), starts=1).parameters
        truth = [2, 12, 6, 1.5, 40, 0.05]
        assert own["true_value"].tolist() == truth
        assert own["value"].tolist() == pytest.approx(alone["value"].tolist())
        gaps = (alone["value"] - truth) / alone["se"]
        assert own["z"].tolist() == pytest.approx(gaps.tolist(), nan_ok=True)
