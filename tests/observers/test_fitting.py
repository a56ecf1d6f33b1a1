import gc

import numpy as np
import pandas as pd
import pytest

from likelihoods import per_dot_bank
from motionsim import InputError
from observers import Observer, Trials, fit, paper_design, read_trials, recover
from observers.fitting import plan, search
from observers.model.stage import Stage
from tests.reference import observers as reference


def scores(result):
    return result.table.set_index(["observer", "subject"])["log_likelihood"]


@pytest.mark.parametrize(
    "name",
    [
        "switching+learning",
        "bayes-sampling",
        "bayes-mean+per-dot",
        "switching-posterior+per-dot",
        "bayes-mean+motion-energy+noise",
    ],
)
def test_the_reported_log_likelihood_is_the_slow_one(name, trials, energy_bank):
    bank = energy_bank if "energy" in name else per_dot_bank(samples=200) if "dot" in name else None
    own = trials.where(trials.table["block"] <= (1 if "learning" in name else 3))
    result = fit(Observer(name, bank), own)
    slow = reference.log_likelihood(name.partition("+")[0], bank, own.table, result.parameters)
    assert result.table["log_likelihood"][0] == pytest.approx(slow, abs=0.05)
    assert Observer(name, bank).log_likelihood(own, result.parameters) == pytest.approx(
        slow, abs=0.05
    )
    assert np.log(
        result.predict(name)[np.arange(len(own)), own.bins("estimate")]
    ).sum() == pytest.approx(slow, abs=0.05)


def test_the_best_known_fits_are_met(paper_trials, shared):
    best = pd.read_csv(shared / "reference/best_fits.csv", dtype={"subject": str})
    result = fit(best["observer"].unique(), paper_trials.select(best["subject"].unique()))
    both = best.merge(result.table, on=["observer", "subject"], suffixes=("_known", ""))
    assert len(both) == len(best) and both["converged"].all()
    assert (both["log_likelihood"] > both["log_likelihood_known"] - both["tolerance"]).all()
    assert both.query("observer == 'switching' and subject == '2'")["aic"].item() == pytest.approx(
        72526.4, abs=0.1
    )
    authors = pd.read_csv(shared / "reference/authors_aic.csv", dtype={"subject": str})
    both = authors[~authors["observer"].str.contains("per-dot")].merge(
        result.table, on=["observer", "subject"]
    )
    assert (both["aic_y"] < both["aic_x"] + 1).all()


def test_no_observer_scores_below_one_nested_in_it(trials):
    names = "sensory,switching,bayes-map,bayes-mean,triple-switching,"
    names += "bayes-map+tailed,bayes-map+cardinal,bayes-map+learning"
    result = fit(names, trials, jobs=1)
    got = scores(result).xs("1", level=1)
    for observer in result.observers.values():
        for simpler, *_ in observer.structure.nested():
            assert got[observer.name] > got[simpler.name] - 0.1
    assert got["bayes-map"] == pytest.approx(got["bayes-mean"], abs=0.1)
    assert result.table.set_index("observer")["n_parameters"].tolist() == [
        5,
        9,
        9,
        9,
        10,
        10,
        10,
        10,
    ]


@pytest.mark.parametrize(
    "options",
    [{"seed": 7}, {"optimizer": "cma", "starts": 1}, {"optimizer": "nelder-mead", "starts": 1}],
)
def test_other_searches_find_the_same_optimum(options, trials):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    other = fit("switching", trials, **options).table
    assert other["log_likelihood"][0] == pytest.approx(
        fit("switching", trials).table["log_likelihood"][0], abs=0.05
    )
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


def test_a_search_that_cannot_climb_has_not_converged(trials, monkeypatch):
    monkeypatch.setattr(search, "climb", lambda objective, start, *_, **__: objective.point(start))
    monkeypatch.setattr(search, "_POLISHES", 2)  # each takes a step of its own
    assert not fit("bayes-map", trials, starts=1).table["converged"][0]


def test_parameters_can_be_fixed_and_bounded(trials):
    result = fit(
        "switching",
        trials,
        fixed={"lapse": 0.1, "kappa_prior[80]": 2},
        bounds={"kappa_motor": (1, 5)},
    )
    parameters = result.parameters.set_index(["parameter", "condition"])
    assert parameters["value"][
        [("lapse", ""), ("kappa_prior", "80"), ("kappa_motor", "")]
    ].tolist() == [0.1, 2, 5]
    assert parameters["at_bound"]["kappa_motor", ""] and not parameters["at_bound"]["lapse", ""]
    assert result.table["n_parameters"][0] == 7
    values = {"kappa_evidence": 3, "kappa_motor": 20, "lapse": 0}
    assert fit("sensory", trials, fixed=values).table["aic"][0] == pytest.approx(
        -2 * Observer("sensory").log_likelihood(trials, values)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"laps": 0}}, 'Did you mean "lapse"'),
        ({"fixed": {"kappa_prior[81]": 1}}, "condition of kappa_prior"),
        ({"fixed": {"lapse": 2}}, "from 0 to 1"),
        ({"bounds": {"lapse": (0.5, 0.1)}}, "low:high"),
        ({"optimizer": "cmaes"}, 'Did you mean "cma"'),
    ],
)
def test_bad_options_are_explained(options, message, trials):
    with pytest.raises(InputError, match=message):
        fit("switching", trials, **options)


def test_a_bank_without_a_coherence_of_the_trials_is_refused(trials):
    with pytest.raises(InputError, match=r"lacks coherence 0\.24"):
        fit(Observer("sensory", per_dot_bank(coherences=[0.06, 0.12], samples=100)), trials)


def test_per_condition_fits_add_up(trials):
    result = fit("switching", trials, per_condition=True, fixed={"lapse": 0.02}, jobs=1)
    assert (len(result.conditions), result.table["n_parameters"][0]) == (12, 36)
    one = trials.where((trials.table["coherence"] == 0.06) & (trials.table["prior"] == "10"))
    assert result.conditions["aic"][0] == pytest.approx(
        fit("switching", one, fixed={"lapse": 0.02}).table["aic"][0]
    )
    assert result.table["aic"][0] == pytest.approx(result.conditions["aic"].sum())


def test_the_per_dot_monte_carlo_error_is_the_spread_over_bank_seeds(trials):
    own = trials.where(trials.table["coherence"] == 0.06)
    fixed = {"kappa_prior": 1.5, "kappa_motor": 20, "lapse": 0.05, "kappa_dot": 2}
    banks = (per_dot_bank(coherences=[0.06], samples=400, seed=seed) for seed in range(24))
    table = pd.concat(fit(Observer("bayes-mean", bank), own, fixed=fixed).table for bank in banks)
    assert table["log_likelihood"].std() / table["monte_carlo_se"].mean() == pytest.approx(
        1, abs=0.4
    )


def test_the_comparison_summarises_subjects(dot_bank):
    subjects = [
        Observer("switching").simulate(paper_design(1000, n), seed=n).as_saved().assign(subject=n)
        for n in range(3)
    ]
    result = fit(
        ["sensory", "switching", Observer("switching", dot_bank)], read_trials(subjects), jobs=1
    )
    gaps = -2 * (scores(result)["sensory"] - scores(result)["switching"]) - 8
    table = result.comparison().query("criterion == 'aic'").set_index("observer")
    assert table["mean_difference"]["sensory"] == pytest.approx(gaps.mean())
    assert table["ci_high"]["sensory"] == pytest.approx(
        gaps.mean() + 4.302653 * gaps.std() / np.sqrt(3)
    )
    assert result.comparison("sensory").set_index("observer")["subjects_won"][
        "switching"
    ].tolist() == [3, 3]
    assert table["monte_carlo_se"]["sensory"] == 0 < table["monte_carlo_se"]["switching+per-dot"]


def test_recovery_finds_the_observer_and_its_parameters():
    recovery = recover("switching,bayes-mean,bayes-sampling", repeats=3)
    assert np.array_equal(recovery.confusion, np.eye(3))
    errors = recovery.parameters["z"].dropna()
    assert len(errors) > 75 and errors.abs().median() == pytest.approx(0.67, abs=0.25)
    assert (errors.abs() < 3).mean() > 0.95


def test_finished_fits_resume_and_damaged_ones_are_made_again(trials, tmp_path, monkeypatch):
    first = fit("switching", trials, resume=True, cache=tmp_path)
    for path in tmp_path.glob("fits/*.json"):  # each is still valid JSON, with a wrong score
        text = path.read_text()
        assert '"log_likelihood": -' in text
        path.write_text(text.replace('"log_likelihood": -', '"log_likelihood": -1'))
    assert fit("switching", trials, resume=True, cache=tmp_path).table.equals(first.table)
    monkeypatch.setattr(plan, "maximise", None)
    assert fit("switching", trials, resume=True, cache=tmp_path).parameters.equals(first.parameters)
    with pytest.raises(TypeError):
        fit("switching", trials.where(trials.table.index > 0), resume=True, cache=tmp_path)


def test_other_designs_are_fitted():
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "prior": generator.choice(["left", "up"], 3000),
            "coherence": generator.choice(["dim", "bright"], 3000),
        }
    )
    table["direction"] = table["prior"].map({"left": 180, "up": 90}) + generator.normal(0, 40, 3000)
    truth = {
        "kappa_evidence": {"dim": 2, "bright": 9},
        "kappa_prior": {"left": 1, "up": 5},
        "kappa_motor": 50,
        "lapse": 0.02,
    }
    simulated = Observer("switching").simulate(read_trials(table.assign(estimate=0)), truth)
    fitted = fit("switching", simulated).parameters
    assert (np.abs(fitted["value"] - [9, 2, 1, 5, 50, 0.02]) < 3 * fitted["se"]).all()


def test_a_search_on_coarse_tables_ends_at_the_optimum_for_every_direction():
    design = paper_design(1500)
    jitter = np.random.default_rng(0).integers(-5, 5, len(design))
    design = Trials(design.table.assign(direction=design.table["direction"] + jitter, prior="one"))
    observer = Observer("bayes-mean", per_dot_bank(samples=500))
    trials = observer.simulate(design)
    result = fit(observer, trials)
    for row in result.parameters.itertuples():
        for side in (-1, 1):
            moved = result.parameters.copy()
            moved.loc[row.Index, "value"] = max(row.value + side * row.se, 0)
            assert observer.log_likelihood(trials, moved) < result.table["log_likelihood"][0] + 0.3


def test_a_per_dot_fit_to_many_directions_is_an_optimum_of_the_exact_likelihood(dot_bank):
    design, generator = paper_design(1500), np.random.default_rng(0)
    table = design.table.assign(prior="a", direction=generator.normal(225, 60, 1500) % 360)
    observer, truth = Observer("bayes-mean", dot_bank), {"kappa_dot": 1.5, "kappa_prior": 2}
    trials = observer.simulate(Trials(table), truth | {"kappa_motor": 60, "lapse": 0.03})
    result = fit(observer, trials)
    best, rows = result.table["log_likelihood"][0], result.parameters
    assert best == pytest.approx(observer.log_likelihood(trials, rows), abs=1e-6)
    for step in np.vstack([np.eye(4), -np.eye(4)]):
        moved = rows.assign(value=rows["value"] * (1 + 0.03 * step))
        assert observer.log_likelihood(trials, moved) < best + 0.5


def test_fits_that_share_tables_are_the_same_in_any_process(trials):
    few = trials.where(trials.table["trial"] < 30)
    both = Trials.joined([Trials(few.table.assign(subject=name)) for name in "ab"], "")
    names = "bayes-mean+per-dot,bayes-map+per-dot,switching"
    one, two = (fit(names, both, samples=100, starts=1, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.parameters, two.parameters, check_exact=True)


def test_a_higher_cusp_of_one_prior_is_found(paper_trials, shared):
    known = pd.read_csv(shared / "reference/further_fits.csv", dtype={"subject": str})
    (row,) = known.query(
        "observer == 'switching-posterior+states' and subject == '12'"
    ).itertuples()
    found = fit(row.observer, paper_trials.select([12])).table["log_likelihood"][0]
    assert found > row.log_likelihood - row.tolerance


@pytest.mark.parametrize(
    ("name", "subject", "known"),
    [("switching-posterior+states", 3, -41548.9), ("bayes-mean+bias+repeat+states", 8, -30406.9)],
)
def test_distant_optima_of_hidden_states_are_found(name, subject, known, paper_trials):
    assert fit(name, paper_trials.select([subject])).table["log_likelihood"][0] > known - 0.25


def test_a_fit_leaves_no_results_waiting_for_the_garbage_collector(trials):
    few = trials.where(trials.table["trial"] < 30)
    gc.collect()
    before = sum(type(kept) is Stage for kept in gc.get_objects())
    gc.disable()
    try:
        fit("bayes-mean+per-dot", few, samples=100, starts=1, jobs=1)
        assert sum(type(kept) is Stage for kept in gc.get_objects()) == before
    finally:
        gc.enable()
