"""Cross-validation: nothing of a held-out trial reaches its fold's fit."""

import numpy as np
import pandas as pd
import pytest

from motionsim import InputError
from observers import Observer, Trials, fit
from tests.reference import switching as reference
from tests.reference.switching import TRUTH, small_design


@pytest.fixture(scope="module")
def subject():
    return Observer("switching").simulate(small_design(800), TRUTH)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bayes-map+tailed", {"starts": 1, "fixed": {"kappa_motor": 40, "lapse": 0.05}}),
        ("sensory+repeat", {"starts": 1, "fixed": {"kappa_motor": 40}}),
        ("sensory", {"per_condition": True, "fixed": {"kappa_motor": 40}}),
    ],
)
def test_the_held_out_score_is_that_of_separate_fits(name, options, subject):
    result = fit(name, subject, folds=2, jobs=1, **options)
    separate = sum(
        Observer(name).log_likelihood(
            subject.where(result.folds == fold),
            fit(name, subject.where(result.folds != fold), jobs=1, **options).parameters,
        )
        for fold in (0, 1)
    )
    assert result.table["held_out_log_likelihood"][0] == pytest.approx(separate, abs=1e-6)


def test_held_out_responses_leave_their_folds_parameters_unchanged(subject):
    before = fit("switching", subject, folds=2, jobs=1)
    estimates = subject.table["estimate"] + 70 * (before.folds == 0)
    after = fit("switching", subject.with_estimates(estimates % 360, ""), folds=2, jobs=1)
    same = before.fold_parameters["value"] == after.fold_parameters["value"]
    assert same.groupby(before.fold_parameters["fold"]).mean().tolist() == [1, 0]


@pytest.mark.parametrize("pool", [False, True])
def test_the_folds_and_their_parameters_give_the_held_out_score(pool, subject):
    other = Observer("switching").simulate(small_design(800, 1, "2"), TRUTH, seed=1)
    trials = Trials.joined([subject, other], "")
    result = fit("switching", trials, folds=2, pool=pool, starts=1, jobs=1)
    blocks = trials.table.assign(fold=result.folds).groupby(["subject", "prior", "block"])["fold"]
    assert (blocks.nunique() == 1).all()
    assert (blocks.first().groupby(["subject", "prior"]).nunique() == 2).all()

    scores = {}
    for (name, fold), own in result.fold_parameters.groupby(["subject", "fold"]):
        held_out = (result.folds == fold) & (pool | (trials.table["subject"] == name))
        scores[name, fold] = reference.log_likelihood(trials.table[held_out], reference.by_key(own))
        assert own["held_out_log_likelihood"].tolist() == pytest.approx([scores[name, fold]] * 6)
    totals = pd.Series(scores).groupby(level=0).sum().to_numpy()
    assert result.table["held_out_log_likelihood"].tolist() == pytest.approx(totals)
    assert result.table["held_out_deviance"].tolist() == pytest.approx(-2 * totals)
    assert np.all(totals < result.table["log_likelihood"])


def test_a_condition_in_only_one_fold_is_refused(subject):
    with pytest.raises(InputError, match="prior 20 in only one fold"):
        fit("switching", subject.where(subject.table["block"] <= 3), folds=2)
