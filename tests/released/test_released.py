"""What earlier releases stored still opens, and means the same."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from likelihoods import open_bank
from observers import Observer, read_trials
from observers.parameter_files import read_parameters

HERE = Path(__file__).parent
KINDS = ["motion-energy", "per-dot"]


@pytest.mark.parametrize("kind", KINDS)
def test_banks_open_whole(kind, tmp_path):
    path = HERE / f"{kind}.h5"
    bank = open_bank(path)
    assert (bank.kind, bank.samples, bank.seed) == (kind, 100, 0)
    assert bank.coherences.tolist() == [0.06, 0.12, 0.24]
    with h5py.File(path, locking=False) as file:
        assert np.array_equal(bank.evidence, file["evidence"])
        for group, settings in json.loads(file.attrs["settings"]).items():
            assert settings.items() <= bank.settings[group].items()
        if kind == "motion-energy":
            assert np.array_equal(bank.responses, file["responses"])
    assert bank.log_likelihoods(0.12).shape == (100, 360) and len(bank.summary()) >= 3
    bank.save(tmp_path / "copy.h5")
    assert (tmp_path / "copy.h5").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "name", ["switching", "bayes-mean+per-dot+tailed", "bayes-map+motion-energy+noise"]
)
def test_parameters_give_the_recorded_log_likelihoods(name):
    banks = [open_bank(HERE / f"{kind}.h5") for kind in KINDS if kind in name]
    observer, trials = Observer(name, *banks), read_trials(HERE / "trials.csv")
    parameters = pd.read_csv(HERE / "ordinary/parameters.csv")
    recorded = pd.read_csv(HERE / "ordinary/fits.csv").query("observer == @name")
    scores = [observer.log_likelihood(trials.select([each]), parameters) for each in ("1", "2")]
    assert scores == pytest.approx(recorded["log_likelihood"].tolist(), abs=1e-3)


def test_parameters_for_each_condition_give_the_recorded_log_likelihoods():
    trials = read_trials(HERE / "trials.csv")
    parameters = read_parameters(HERE / "per-condition/parameters.csv")
    scores = [Observer("switching").log_likelihood(trials.select(s), parameters) for s in "12"]
    recorded = pd.read_csv(HERE / "per-condition/fits.csv")["log_likelihood"]
    assert scores == pytest.approx(recorded.tolist(), abs=1e-3)


def test_the_manuals_plug_in_loads_and_predicts():
    script = """if True:
        import extras
        import numpy as np
        from motionsim import DotField, FilterBank
        from observers import Observer, read_trials

        trials = read_trials("trials.csv").select(["1"])
        for name in ("coin-switching", "bayes-sharpened", "bayes-map+axial"):
            assert np.allclose(Observer(name).predict(trials).sum(axis=1), 1)
        shared, prior = {"kappa_evidence": 12, "kappa_motor": 30, "lapse": 0.02}, {"kappa_prior": 4}
        for theirs, own, ours in [
            ("coin-switching", {"p_prior": 4 / (4 + 12)}, "switching"),
            ("bayes-map+axial", prior | {"opposite": 0}, "bayes-map"),
        ]:
            predicted = Observer(theirs).predict(trials, shared | own)
            assert np.allclose(predicted, Observer(ours).predict(trials, shared | prior), atol=1e-6)
        responses = FilterBank(profile="log-gabor").respond(DotField().simulate(1, 0))
        assert np.isfinite(responses).all() and responses.any()
    """
    # In a process of its own, so that its names reach no other test.
    done = subprocess.run([sys.executable, "-c", script], cwd=HERE, capture_output=True, text=True)
    assert not done.returncode, done.stderr


@pytest.mark.parametrize("name", ["sensory+population", "bayes-mean+vector"])
def test_saved_choices_and_parameters_with_a_unit_give_the_recorded_log_likelihoods(name):
    folder = HERE / "with-intervals"
    banks = [open_bank(path) for path in folder.glob("*.h5") if "population" in name]
    trials, parameters = (
        read_trials(folder / "choices.csv"),
        read_parameters(folder / "parameters.csv"),
    )
    scores = [Observer(name, banks).log_likelihood(trials.select(s), parameters) for s in "12"]
    recorded = pd.read_csv(folder / "fits.csv").query("observer == @name")
    assert scores == pytest.approx(recorded["log_likelihood"].tolist(), abs=1e-3)
