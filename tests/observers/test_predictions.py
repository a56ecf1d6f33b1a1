from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest

from likelihoods import motion_energy_bank, per_dot_bank
from likelihoods.evidence import SOURCES
from motionsim import InputError
from motionsim.circular import difference
from observers import Observer, Parameter, ReadOut, prior_modifier, read_trials, rule
from observers.pipeline.modifiers import MODIFIERS
from observers.rules import RULES
from tests.reference import observers as reference

VALUES = {
    "kappa_evidence": 2.5, "kappa_dot": 1.3, "noise": 0.05, "kappa_prior": 4, "tail": 0.3,
    "kappa_cardinal": 3, "tau": 12, "p_bayes": 0.4, "kappa_motor": 30, "lapse": 0.03,
}  # fmt: skip
TRIAL = {
    "coherence": 0.12,
    "prior": "a",
    "prior_mean": 100,
    "direction": 17,
    "block": 1,
    "trial": 9,
}


def meaningful():
    sources = ["", "+per-dot", "+motion-energy", "+motion-energy+noise"]
    for parts in product(RULES, sources, ["", "+tailed"], ["", "+cardinal"], ["", "+learning"]):
        with suppress(InputError):
            yield Observer("".join(parts)).name


NAMES = list(meaningful())


def trials_like(*changes):
    """The first row opens the block, so that the others keep their trial numbers."""
    rows = [TRIAL | {"trial": 0}, *(TRIAL | change for change in changes)]
    return read_trials(pd.DataFrame(rows).assign(estimate=0))


@pytest.fixture(scope="module")
def make(energy_bank):
    banks = {"motion-energy": energy_bank, "per-dot": per_dot_bank(samples=300)}

    def make(name):
        observer = Observer(
            name, banks.get(getattr(Observer(name).structure.source.bank, "kind", None))
        )
        return observer, {p.name: VALUES[p.name] for p in observer.structure.parameters}

    return make


def test_the_model_space_is_complete():
    assert len(NAMES) == 4 * (1 + 2 + 6 * 8)


@pytest.mark.parametrize("name", NAMES)
def test_predictions_follow_the_definition(name, make):
    observer, values = make(name)
    predicted = observer.predict(trials_like({}), values)[1]
    arguments = observer.structure.rule.name, observer.bank, TRIAL, values
    assert predicted.sum() == pytest.approx(1)
    # Only where a mode jumps between peaks do we split a bin that the reference gives to one.
    may_jump = (
        any(part in name for part in ("map", "posterior", "triple")) and "per-dot" not in name
    )
    assert np.abs(predicted - reference.predict(*arguments)).sum() / 2 < (
        0.01 if may_jump else 1e-4
    )
    estimates = reference.simulate(*arguments, 6000, np.random.default_rng(0))
    gap = np.cumsum(np.bincount(estimates, minlength=360) / 6000 - predicted)
    assert np.abs(gap).max() < 2.2 / np.sqrt(6000)  # Kolmogorov's test at 10⁻⁴


@pytest.mark.parametrize("name", [name for name in NAMES if "learning" not in name])
def test_predictions_stay_finite_from_zero_to_a_million(name, make):
    observer, values = make(name)
    trials = trials_like({"direction": 280})
    for evidence, others in product([0, 1e6], repeat=2):
        extreme = {
            key: others if key.startswith("kappa") else value for key, value in values.items()
        }
        extreme |= dict.fromkeys({"kappa_evidence", "kappa_dot"} & {*values}, evidence) | {
            "lapse": 0
        }
        predicted = observer.predict(trials, extreme)
        assert predicted.min() >= 0 and predicted.sum(axis=1) == pytest.approx(1)
        assert np.isfinite(observer.log_likelihood(trials, extreme))


def test_the_authors_predictions_are_matched(shared):
    table = pd.read_csv(shared / "reference/authors_predictions.csv.gz")
    cases = table.groupby(["observer", "case"])
    assert len(cases) == 288
    for (name, _), case in cases:
        first = case.iloc[0]
        values = first[[key for key in VALUES if key in first]].dropna().to_dict()
        predicted = Observer(name).predict(
            trials_like({"prior_mean": 225, "direction": first["direction"]}), values
        )[1]
        tolerance = 1e-4 if "sampling" in name else 1e-3 if name == "switching" else 0.025
        assert np.abs(predicted[case["estimate"]] - case["probability"]).sum() / 2 < tolerance


@pytest.mark.parametrize("source", ["", "+per-dot", "+motion-energy", "+motion-energy+noise"])
def test_without_coherence_the_senses_say_nothing(source):
    build = per_dot_bank if "dot" in source else motion_energy_bank
    bank = build(coherences=[0, 0.12], samples=100) if source else None
    trials = trials_like({"coherence": 0})
    for name, expected in (
        ("sensory", np.full(360, 1 / 360)),
        ("bayes-map", np.exp(reference.log_von_mises(100, 30))),
    ):
        observer = Observer(name + source, bank)
        values = VALUES | {"kappa_evidence": 0, "lapse": 0}
        values = {p.name: values[p.name] for p in observer.structure.parameters}
        assert observer.predict(trials, values)[1] == pytest.approx(expected, abs=1e-5)


def test_cardinal_orientations_are_the_horizontal_and_the_vertical():
    trials = read_trials(pd.DataFrame({"direction": [45], "estimate": [45]}), period=180)
    values = {"kappa_evidence": 0, "kappa_cardinal": 20, "kappa_motor": 100, "lapse": 0}
    predicted = Observer("bayes-sampling+cardinal").predict(trials, values)[0]
    assert set(np.argsort(predicted)[-2:] / 2) == {0, 90}


def test_simulated_trials_follow_the_predictions(make):
    observer, values = make("switching")
    trials = trials_like(*[{"direction": 300}, {"direction": 20}] * 4000)
    estimates = observer.simulate(trials, values).bins("estimate")
    for first in (1, 2):
        observed = np.bincount(estimates[first::2], minlength=360) / 4000
        assert np.abs(
            np.cumsum(observed - observer.predict(trials, values)[first])
        ).max() < 2 / np.sqrt(4000)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("swiching", 'Did you mean "switching"'),
        ("bayes-map+taild", 'Did you mean "tailed"'),
        ("sensory+tailed", "uses no prior"),
        ("switching+cardinal", "no effect"),
        ("bayes-map+per-dot+noise", "needs \\+motion-energy"),
        ("bayes-map+per-dot+motion-energy", "one source"),
    ],
)
def test_bad_names_are_explained(name, message):
    with pytest.raises(InputError, match=message):
        Observer(name)


def test_a_missing_parameter_is_named():
    with pytest.raises(InputError, match="kappa_prior for prior a"):
        Observer("switching").predict(trials_like(), {"kappa_evidence": 1, "kappa_prior": {"b": 1}})


@pytest.mark.parametrize("source", ["", "+per-dot", "+motion-energy"])
def test_rules_and_priors_from_outside_pair_with_every_source(source, make, monkeypatch):
    monkeypatch.setitem(RULES, "my-mean", None)
    monkeypatch.setitem(MODIFIERS, "my-tail", None)
    mean = ReadOut.of_posterior(
        lambda p: np.angle(p @ np.exp(1j * np.radians(np.arange(360))), deg=True)
    )
    rule("my-mean")(lambda strengths: {mean: 1})
    prior_modifier("my-tail", Parameter.probability("tail"))(
        lambda logs, tail, _: np.log((1 - tail) * np.exp(logs) + tail / 360)
    )
    (mine, values), (builtin, _) = (
        make(f"my-mean+my-tail{source}"),
        make(f"bayes-mean+tailed{source}"),
    )
    assert mine.predict(trials_like({}), values) == pytest.approx(
        builtin.predict(trials_like({}), values), abs=1e-6
    )


def test_predictions_turn_with_the_display(make):
    observer, values = make("bayes-map+per-dot+tailed")
    here, turned = observer.predict(trials_like({}, {"direction": 250, "prior_mean": 333}), values)[
        1:
    ]
    assert np.roll(here, int(difference(250, 17))) == pytest.approx(turned)


def test_a_word_cannot_be_both_a_source_and_a_modifier(monkeypatch):
    monkeypatch.setitem(SOURCES, "tailed", SOURCES["vector"])
    with pytest.raises(InputError, match="both a source and a modifier"):
        Observer("bayes-map+tailed")


def test_an_observers_own_split_must_agree_with_its_parameters():
    trials = trials_like({"block": 2})
    rows = [("kappa_evidence", "", 3, ""), ("kappa_motor", "", 9, ""), ("lapse", "", 0.1, "block")]
    table = pd.DataFrame(rows, columns=["parameter", "condition", "value", "per"])
    for per, message in (
        ({"lapse": "prior"}, "lapse for each"),
        ({"laps": "prior"}, "Did you mean"),
    ):
        with pytest.raises(InputError, match=message):
            Observer("sensory", per=per).predict(trials, table)
