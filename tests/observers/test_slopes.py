"""Slopes against finite differences, for every stage and at every accuracy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from likelihoods import BankOptions
from motionsim import DotField, Setup
from observers import Observer, Parameter, read_trials, report_modifier
from observers.fitting.objective import Objective
from observers.fitting.options import FitOptions
from observers.fitting.space import Space
from observers.model.accuracy import Accuracy, accuracies_for
from observers.model.model import Model
from observers.pipeline.modifiers import MODIFIERS
from observers.pipeline.slopes import Sloped, differenced, joined

BANKS = BankOptions(Setup(DotField(count=40, aperture=3, duration=0.1)), 200, jobs=1)


def design(kind, count=120):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "subject": np.repeat(["a", "b"], count // 2),
            "block": np.arange(count) // 20,
            "day": np.arange(count) // 10 % 2,
            "prior": np.arange(count) // 20 % 2 + 1,
            "prior_mean": 100,
            "coherence": generator.choice([0.15, 0.4], count),
            "direction": generator.integers(0, 360, count),
        }
    )
    if kind == "staircase":
        table["coherence"] = generator.uniform(0.1, 0.5, count).round(4)
    if kind == "fine choices":
        table["direction"] = 90 + generator.uniform(-8, 8, count)
        table = table.assign(boundary=90, choice=generator.choice(["cw", "ccw"], count))
    elif kind == "three options":
        options = {f"option_direction_{n + 1}": angle for n, angle in enumerate([0, 101, 212])}
        table = table.assign(**options, choice=generator.choice([0, 101, 212], count))
    else:
        table["estimate"] = (table["direction"] + generator.normal(0, 40, count)).round() % 360
    trials = read_trials(table, period=360, units="degrees")
    return trials.where(generator.random(count) < 0.9)  # so that some trials are skipped


def objective_of(name, trials, per=None, accuracy=-1):
    """For all subjects together, as in a pooled fit."""
    trials = replace(trials, table=trials.table.assign(person=trials.table["subject"], subject="1"))
    trials = replace(
        trials, table=trials.table.assign(block=trials.table["file_block"]), removed=None
    )
    observer = Observer(name, per=per).with_bank(trials, BANKS)
    ((_, model, _),) = observer._applied(trials, None)
    chosen = replace(accuracies_for(model.design.structure)[accuracy], nudge=Accuracy.nudge)
    model = Model(model.design, model.evidence, chosen)
    return Objective(model, Space(model.design.conditions, FitOptions()))


def check(objective, **values):
    generator = np.random.default_rng(1)
    position = objective.space.position_of(values) + generator.normal(
        0, 0.2, len(objective.typical)
    )
    position = position.clip(objective.lower + 0.1, objective.upper - 0.1)
    gradient, information = objective.slope(position)
    before = objective.probabilities(position)
    scores = np.array(
        [
            (objective.probabilities(position + move) / before - 1) / 1e-6
            for move in 1e-6 * np.eye(len(position))
        ]
    )
    weighted = scores * objective.model.counts
    assert np.abs(gradient).max() > 0.1
    assert gradient == pytest.approx(weighted.sum(axis=1), rel=1e-3, abs=1e-3)
    assert information == pytest.approx(weighted @ scores.T, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("accuracy", [0, 2], ids=["coarse", "exact"])
@pytest.mark.parametrize(
    ("name", "kind", "per"),
    [
        ("triple-switching+learning", "estimates", {"p_bayes": "day"}),
        ("bayes-sampling+cardinal+tailed", "estimates", {"kappa_motor": "day"}),
        ("bayes-mean+efficient+opposite", "estimates", {}),
        ("switching-prior-sampling+power-law", "staircase", {"gain": "person"}),
        ("bayes-mean+vector", "estimates", {"sensitivity": "coherence,person"}),
        ("bayes-mean+vector+power-law", "staircase", {}),
        ("switching-posterior+population+states", "staircase", {"noise": "day"}),
        ("switching+motion-energy+noise+serial", "staircase", {}),
        ("bayes-mean+opposite+serial+bias+repeat+states", "estimates", {}),
        ("sensory+vector+bias+states", "estimates", {"p_enter": "day", "bias_sin": "person"}),
        ("switching-posterior+serial+bias+repeat", "fine choices", {}),
        ("sensory+vector+opposite+serial+repeat+states", "three options", {}),
    ],
)
def test_gradient_and_information_match_finite_differences(name, kind, per, accuracy):
    check(objective_of(name, design(kind), per, accuracy))


@pytest.mark.parametrize("kappa", [100, 1000])
def test_slopes_pass_through_a_prior_on_narrow_evidence(kappa):
    objective = objective_of("bayes-mean+tailed+serial+states", design("fine choices"))
    check(objective, kappa_evidence=kappa, kappa_prior=10)


def test_slopes_pass_through_tables():
    check(objective_of("switching-posterior+per-dot+tailed", design("estimates"), accuracy=0))


@pytest.mark.parametrize("kind", ["estimates", "three options"])
def test_slopes_pass_through_a_users_modifier(kind, monkeypatch):
    monkeypatch.setitem(MODIFIERS, "wobble", None)

    @report_modifier("wobble", [Parameter.probability("p_wobble"), Parameter.signed("by", 9, 90)])
    def wobble(chance, low, high, situation, share, by):
        return (1 - share) * chance(low, high) + share * chance(low - by, high - by)

    check(objective_of("switching-posterior+serial+wobble+states", design(kind)))


def test_arithmetic_follows_the_chain_rule():
    a, b = Sloped(np.array([2.0, 3]), {"a": 1e-6}), Sloped(np.array([5.0, 7]), {"b": 1e-6})

    def formula(a, b):
        return (1 - a) * b + np.array([1, 2]) * a * a - b

    by_rule, by_difference = formula(a, b), differenced(formula, a, b)
    for nudge in "ab":
        assert by_rule.slopes[nudge] == pytest.approx(by_difference.slopes[nudge], rel=1e-5)
    assert joined([a, b], 0)[1:3].slopes["b"].tolist() == [0, 1e-6]


def test_a_change_reruns_only_the_stages_from_its_own_on(monkeypatch):
    objective = objective_of("bayes-map+repeat", design("estimates"))
    evidence, calls = objective.model.evidence, []
    curves = evidence.curves
    monkeypatch.setattr(evidence, "curves", lambda *given: calls.append(1) or curves(*given))
    first, names = objective.value(objective.typical), [p.name for p in objective.space.parameters]
    for name in ("lapse", "p_repeat", "kappa_motor", "kappa_prior"):
        assert objective.value(objective.typical + (np.array(names) == name)) != first
    assert len(calls) == 1
    objective.value(objective.typical + (np.array(names) == "kappa_evidence"))
    assert len(calls) == 2


def test_interpolated_learning_is_within_a_nat(trials):
    values = {"kappa_prior": np.array([30, 8, 2, 0.6]), "kappa_evidence": np.array([2, 7, 25])}
    ((_, model, _),) = Observer("bayes-map+learning")._applied(trials, None)
    space = Space(model.design.conditions, FitOptions())
    flat = space.values(space.position_of(values | {"tau": 25}))
    coarse = Model(model.design, model.evidence, accuracies_for(model.design.structure)[0])
    assert 0 < abs(coarse.log_likelihood(flat) - model.log_likelihood(flat)) < 1
