"""Parameters and banks that a user gives are honoured or refused, never passed over."""

import pandas as pd
import pytest

from likelihoods import motion_energy_bank, per_dot_bank
from motionsim import DotField, InputError, Setup
from motionsim_cli.main import app
from observers import Observer, Trials, fit, recover
from observers.parameter_files import read_parameters
from observers.report.findings import cautions
from tests.reference import switching as reference
from tests.reference.switching import TRUTH, small_design

ROWS = [
    "kappa_evidence,,5",
    "kappa_prior,20,6",
    "kappa_prior,80,1",
    "kappa_motor,,40",
    "lapse,,0.1",
]


@pytest.fixture(scope="module")
def subject():
    return Observer("switching").simulate(small_design(400), TRUTH)


def table_of(folder, rows, header="parameter,condition,value"):
    (folder / "values.csv").write_text("\n".join([header, *rows]))
    return folder / "values.csv"


@pytest.mark.parametrize("again", ["lapse,,0.2", "kappa_prior,80,2", "kappa_prior,80.0,2"])
@pytest.mark.parametrize("read", [read_parameters, pd.read_csv])
def test_a_row_that_is_given_twice_is_refused(again, read, subject, tmp_path):
    with pytest.raises(InputError, match=r"twice|more than once"):
        Observer("switching").predict(subject, read(table_of(tmp_path, [*ROWS, again])))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kappa_prior[80.0]": 3}, "more than once"),
        ({"kappa_prior": {20: 6}}, "needs a value of kappa_prior for prior 80"),
        ({"lapse": {80: 0.1}}, "one value for all trials"),
        ({"tail": 0.1}, "Unknown parameter of switching"),
        ({"lapse": float("nan")}, "from 0 to 1"),
    ],
)
def test_values_that_do_not_match_the_observer_are_refused(change, message, subject):
    with pytest.raises(InputError, match=message):
        Observer("switching").predict(subject, TRUTH | change)


def test_a_key_twice_in_json_is_refused(tmp_path):
    (tmp_path / "values.json").write_text('{"lapse": 0.1, "lapse": 0.2}')
    with pytest.raises(InputError, match="lapse"):
        read_parameters(tmp_path / "values.json")


def test_another_observers_or_subjects_rows_are_refused(subject, tmp_path):
    header = "subject,observer,parameter,condition,value"
    rows = [f"{name},bayes-map,{row}" for name in "23" for row in ROWS]
    table = read_parameters(table_of(tmp_path, rows, header))
    with pytest.raises(InputError, match="no rows for observer switching, only for bayes-map"):
        Observer("switching").simulate(subject, table)
    with pytest.raises(InputError, match="no rows for subject 1"):
        Observer("bayes-map").simulate(subject, table)


@pytest.mark.parametrize(
    "options", [{"per_condition": True}, {"per": {"lapse": "block", "kappa_prior": "coherence"}}]
)
def test_a_fit_scores_the_same_at_its_own_saved_values(options, subject, tmp_path):
    result = fit("switching", subject, starts=1, jobs=1, **options)
    result.parameters.to_csv(tmp_path / "values.csv", index=False)
    for read in (read_parameters, pd.read_csv):
        score = Observer("switching").log_likelihood(subject, read(tmp_path / "values.csv"))
        assert score == pytest.approx(result.table["log_likelihood"][0])


def test_a_value_for_each_level_applies_to_that_level(subject):
    values = {("kappa_evidence", "0.06"): 2, ("kappa_evidence", "0.24"): 12, ("lapse", ""): 0.1}
    expected = sum(
        reference.log_likelihood(own, values | {("kappa_motor", ""): 10 * block})
        for block, own in subject.table.groupby("block")
    )
    given = {"kappa_evidence": TRUTH["kappa_evidence"], "kappa_motor": {1: 10, 2: 20}, "lapse": 0.1}
    observer = Observer("sensory", per={"kappa_motor": "block"})
    assert observer.log_likelihood(subject, given) == pytest.approx(expected)


def test_recovery_pairs_no_level_with_that_of_another_column(subject):
    like = Trials(subject.table.replace({"prior": {"20": "1", "80": "2"}}))
    shared = {"kappa_evidence": 5, "kappa_motor": 40, "lapse": 0.1}
    truth = pd.DataFrame(
        [(name, "", value, "") for name, value in shared.items()]
        + [("kappa_prior", block, 3, "block") for block in "12"],
        columns=["parameter", "condition", "value", "per"],
    )
    found = recover("switching", like, truth, repeats=1, starts=1)
    assert set(found.parameters["parameter"]) == {"kappa_motor", "lapse"}


@pytest.mark.parametrize("build", [motion_energy_bank, per_dot_bank])
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"samples": 200}, "samples = 200"),
        ({"bank_seed": 3}, "seed = 3"),
        ({"setup": Setup(DotField(count=50))}, "dots."),
    ],
)
def test_options_that_a_given_bank_would_ignore_are_refused(build, options, named, subject):
    observer = Observer("sensory", build(coherences=[0.06, 0.24], samples=100))
    with pytest.raises(InputError, match=f"not built with {named}"):
        fit(observer, subject, **options)


def test_results_say_which_stimulus_was_seen_and_when_it_is_the_default(subject):
    options = {"samples": 100, "fixed": {"kappa_motor": 40}, "jobs": 1}
    default = fit("sensory,sensory+motion-energy", subject, **options)
    plain, fed = default.table["stimulus"]
    assert plain == "" and "328 dots of 0.1° in a 5° aperture, at 2.8°/s for 0.3 s at 100 Hz" in fed
    for text in (fed, repr(default), default._repr_html_(), " ".join(cautions(default))):
        assert "only the default stimulus" in text
    faster = fit("sensory+motion-energy", subject, setup=Setup(DotField(speed=4)), **options)
    assert "at 4°/s" in repr(faster) and "only the default" not in repr(faster)


def test_the_command_names_its_stimulus_and_refuses_samples_beside_a_bank(
    subject, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    subject.save("trials.csv")
    bank = motion_energy_bank(coherences=[0.06, 0.24], samples=100).path
    line = ["simulate", "sensory+motion-energy", "--like", "trials.csv", "--bank", str(bank)]
    with pytest.raises(InputError, match="samples = 500"):
        app([*line, "--samples", "500", "--out", "a.csv"], standalone_mode=False)
    app([*line, "--out", "a.csv"], standalone_mode=False)
    assert "only the default" in " ".join(capsys.readouterr().out.split())
