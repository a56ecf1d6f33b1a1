import gzip
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motionsim import InputError
from motionsim._support import limits
from observers import Observer, fit, read_trials

OBSERVER = Observer("switching+learning")
VALUES = {
    "kappa_evidence": {0.06: 2, 0.12: 6, 0.24: 20},
    "kappa_prior": {80: 1, 10: 30, 40: 3},
    "tau": 9,
    "kappa_motor": 30,
    "lapse": 0.02,
}
ANGLES = ["direction", "estimate", "prior_mean"]


@pytest.fixture(scope="module")
def clean(trials):
    return trials.as_saved().query("block <= 3 and trial <= 30").reset_index(drop=True)


def score(source, **options):
    return OBSERVER.log_likelihood(read_trials(source, **options), VALUES)


def csv(table, **options):
    return table.to_csv(index=False, **options)


def angles(table, change):
    return table.assign(**{name: change(table[name]) for name in ANGLES})


FORMS = {
    "tabs": lambda t: csv(t, sep="\t"),
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "byte-order mark": lambda t: "\ufeff" + csv(t),
    "windows line ends": lambda t: csv(t, lineterminator="\r\n"),
    "old mac line ends": lambda t: csv(t, lineterminator="\r"),
    "blank rows": lambda t: "\n" + csv(t).replace("\n", "\n\n,,,\n"),
    "title rows": lambda t: "Direction estimates; lab 4\nsubject,Ann\n\n" + csv(t),
    "spaces after commas": lambda t: csv(t).replace(",", " , "),
    "trailing delimiters": lambda t: csv(t).replace("\n", ",\n"),
    "joined files": lambda t: csv(t[:40]) + csv(t[40:]),
    "case and spacing": lambda t: csv(
        t.rename(columns=lambda c: f" {c.upper().replace('_', ' ')}")
    ),
    "text subjects": lambda t: csv(t.assign(subject="NA")),
    "percentages": lambda t: csv(t.assign(coherence=t["coherence"].map("{:.0%}".format))),
    "single precision": lambda t: csv(
        t.assign(coherence=t["coherence"].astype("f4").astype(float))
    ),
    "negative angles": lambda t: csv(angles(t, lambda a: a - 360)),
    "angles up to 360 and past": lambda t: csv(angles(t, lambda a: a + 360)),
    "fractional angles": lambda t: csv(angles(t, lambda a: a + 0.3)),
    "shuffled rows": lambda t: csv(t.sample(frac=1, random_state=0)),
    "coordinates": lambda t: csv(
        t.assign(
            estimate_x=np.cos(np.radians(t["estimate"])),
            estimate_y=np.sin(np.radians(t["estimate"])),
        ).drop(columns="estimate")
    ),
    "a block id used again": lambda t: csv(t.assign(block=t["block"] % 2)),
    "a block id on another day": lambda t: csv(
        t.assign(session=t["block"], block=7).drop(columns="trial")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_log_likelihood(form, clean, tmp_path):
    (tmp_path / "trials.csv").write_bytes(FORMS[form](clean).encode())
    assert score(tmp_path / "trials.csv") == pytest.approx(score(clean), abs=1e-9)


def test_each_container_gives_the_clean_log_likelihood(clean, tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(csv(clean, sep="\t").encode()))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["pilot"]}).to_excel(book, sheet_name="About")
        clean.to_excel(book, sheet_name="Trials", startrow=2, index=False)
    clean[:45].to_csv(tmp_path / "b.csv")
    for source in (tmp_path / "a.tsv.gz", tmp_path / "a.xlsx", [tmp_path / "b.csv", clean[45:]]):
        assert score(source) == pytest.approx(score(clean), abs=1e-9)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda t: angles(t, np.radians), {"units": "radians"}),
        (lambda t: angles(t, np.negative), {"clockwise": True}),
        (lambda t: angles(t, lambda a: 90 - a), {"clockwise": True, "zero": 90}),
        (lambda t: angles(t, lambda a: a / 2), {"period": 180}),
        (lambda t: t.assign(coherence=100 * t["coherence"]), {"coherence_as": "percent"}),
        (
            lambda t: t.rename(columns={"estimate": "Resp Angle"}),
            {"columns": {"estimate": "resp_angle"}},
        ),
    ],
)
def test_options_undo_other_conventions(change, options, clean):
    assert score(change(clean), **options) == pytest.approx(score(clean), abs=1e-9)


@given(
    st.sampled_from(",;\t"),
    st.booleans(),
    st.integers(-179, 180),
    st.text("aé=<'\" ,;1", min_size=1, max_size=6).filter(str.strip),
)
def test_any_delimiter_convention_and_name(
    clean, tmp_path_factory, delimiter, clockwise, zero, name
):
    path = tmp_path_factory.mktemp("forms") / "trials.csv"
    written = angles(clean, lambda a: (a - zero) * (-1) ** clockwise).assign(subject="x" + name)
    path.write_text(csv(written, sep=delimiter), encoding="utf-8")
    read = read_trials(path, clockwise=clockwise, zero=zero)
    assert read.subjects == [("x" + name).strip()]
    assert np.allclose(read.table[ANGLES], clean[ANGLES])


@given(st.binary(max_size=60), st.integers(0, 200))
def test_any_corruption_is_read_or_explained(clean, tmp_path_factory, junk, place):
    path, text = tmp_path_factory.mktemp("junk") / "trials.csv", csv(clean[:5]).encode()
    path.write_bytes(text[:place] + junk + text[place:])
    with suppress(InputError):
        assert np.isfinite(read_trials(path).table[ANGLES]).all().all()


def with_cell(table, column, value):
    table = table.astype(object)
    table.loc[4, column] = value
    return csv(table)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda t: csv(angles(t, np.radians)), "--units radians"),
        (lambda t: csv(t.assign(coherence=100 * t["coherence"])), "--coherence-as percent"),
        (
            lambda t: with_cell(t, "coherence", "n/a%"),
            r'trials.csv, line 6, column "coherence": coherence is "n/a%"',
        ),
        (lambda t: "Title\n\n" + with_cell(t, "estimate", "left"), 'line 8, column "estimate"'),
        (lambda t: with_cell(t, "estimate", 999), "line 6.*empty cell for no response"),
        (lambda t: with_cell(t, "direction", ""), 'line 6, column "direction"'),
        (lambda t: with_cell(t, "subject", ""), 'line 6, column "subject"'),
        (lambda t: with_cell(t, "trial", "1,000"), "whole number"),
        (lambda t: csv(t)[:-12], "line 91: 7 cells"),
        (
            lambda t: csv(t.rename(columns={"estimate": "answer"})),
            "no column for the estimate.*direction, answer",
        ),
        (lambda t: csv(t.assign(Estimate=1)), "could each be the estimate"),
        (lambda t: csv(t[:0]), "no trials"),
        (
            lambda t: with_cell(t.assign(note=""), "note", "Q").replace("Q", '"x'),
            "line 6.*stray quote",
        ),
        (lambda t: "", "empty"),
    ],
)
def test_bad_files_are_explained(write, message, clean, tmp_path):
    (tmp_path / "trials.csv").write_text(write(clean))
    with pytest.raises(InputError, match=message):
        read_trials(tmp_path / "trials.csv")


@pytest.mark.parametrize(
    "name", ["a.csv.gz", "a.xlsx", "sub1_sess1_run1_Pstd10_mean225.mat", "a.mat", "a.csv"]
)
def test_files_of_another_kind_are_explained(name, tmp_path):
    (tmp_path / name).write_bytes(b"\xff\xfe\x00 not this")
    with pytest.raises(InputError, match=name):
        read_trials(tmp_path / name)


@pytest.mark.parametrize("missing", ["", "NaN", "NA", "n/a"])
def test_missing_responses_are_dropped_and_counted_but_still_teach(missing, clean, tmp_path):
    (tmp_path / "trials.csv").write_text(
        with_cell(clean.drop(columns="trial"), "estimate", missing)
    )
    read = read_trials(tmp_path / "trials.csv")
    assert (len(read), read.dropped, read.table["trial"][4]) == (89, {"1": 1}, 5)
    assert "Dropped 1 trial" in read.warnings()[0]


def test_absent_columns_limit_the_observers(clean):
    bare = read_trials(clean[["direction", "estimate"]])
    assert fit("bayes-map", bare).table["n_parameters"][0] == 3
    for name, message in (
        ("switching", "no prior column"),
        ("sensory+per-dot", "coherence as a number"),
    ):
        with pytest.raises(InputError, match=message):
            fit(name, bare)
    with pytest.raises(InputError, match="blocks begin"):
        fit("bayes-map+learning", read_trials(clean.drop(columns=["block", "trial"])))


def test_input_past_the_limits_is_refused(clean, tmp_path):
    (tmp_path / "long.csv.gz").write_bytes(
        gzip.compress(b"direction,estimate\n" + b"1,2\n" * (limits.ROWS.most + 9), 1)
    )
    with pytest.raises(InputError, match="rows of trials"):
        read_trials(tmp_path / "long.csv.gz")
    with pytest.raises(InputError, match="power-law"):
        fit(
            "sensory",
            read_trials(
                pd.DataFrame({"coherence": np.linspace(0, 1, 500), "direction": 9, "estimate": 9})
            ),
        )


def test_the_raw_runs_equal_their_rows_in_the_csv(shared, paper_trials):
    raw = read_trials(sorted((shared / "data/mgl").glob("*.mat")))
    assert len(raw) == 213 + 215 + 215
    pd.testing.assert_frame_equal(raw.table, paper_trials.table[list(raw.table)][: len(raw)])
    assert paper_trials.select([2]).table["block"].nunique() == 37


def test_other_labs_files_are_fitted(shared):
    roles = {
        "subject": "subject_Num",
        "direction": "TargetDirection",
        "estimate": "RespAngle",
        "coherence": "motionCoh",
    }
    motion = read_trials(shared / "data/bae_luck_2018_motion.csv", roles).select([803])
    table = fit("sensory,sensory+per-dot,sensory+motion-energy", motion, samples=1000).table
    roles = {"subject": "observer", "direction": "orientation", "estimate": "reported"}
    orientation = read_trials(
        shared / "data/pascucci_2019_orientation.csv", roles, period=180
    ).select([1])
    table = pd.concat([table, fit("sensory", orientation).table])
    assert (
        table["converged"].all()
        and (table["log_likelihood"] / table["n_trials"] > 0.1 - np.log(360)).all()
    )
    with pytest.raises(InputError, match="--period 180"):
        read_trials(shared / "data/pascucci_2019_orientation.csv", roles)
