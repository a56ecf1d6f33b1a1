"""Faults in the responses are named before any modifier, and sound responses raise no alarm."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from motionsim import DotField, Setup
from motionsim.circular import difference
from observers import Observer, fit, paper_design, read_trials, sweep
from observers.report.findings import findings
from observers.report.misfits import misfits, noiseless
from observers.results.causes import causes


def estimates(count=150, kappa=4, seed=0, directions=range(360)):
    generator = np.random.default_rng(seed)
    shown = generator.choice(directions, count)
    said = shown + np.degrees(generator.vonmises(0, kappa, count))
    return pd.DataFrame({"direction": shown, "estimate": said % 360})


def choices(accuracy, count=300, seed=0, options=(0, 180)):
    generator = np.random.default_rng(seed)
    shown = generator.integers(len(options), size=count)
    wrong = (shown + generator.integers(1, len(options), count)) % len(options)
    picked = np.where(generator.random(count) < accuracy, shown, wrong)
    return pd.DataFrame({"direction": np.take(options, shown), "choice": np.take(options, picked)})


def said_of(table, period=360, **options):
    trials = read_trials(table, period=period, missing=["none"], **options)
    return " ".join(cause.sentence for cause in causes(trials))


def offered_columns(sentence):
    """The mappings of every `--column 'ROLE=EXPRESSION'` in a sentence."""
    given = re.findall(r"--column ('[^']+')", sentence)
    return dict(shlex.split(text)[0].split("=", 1) for text in given)


@pytest.mark.parametrize("directions", [range(360), range(180, 271, 10)])
@pytest.mark.parametrize(
    ("sign", "offset", "what", "expression"),
    [
        (-1, 90, "mirror the directions: they lie near 90° less", "90-estimate"),
        (-1, 0, "mirror the directions: they lie near 0° less", "0-estimate"),
        (1, 90, "are rotated by 90° from", "estimate-90"),
        (1, 180, "are rotated by 180° from", "estimate-180"),
        (1, -90, "are rotated by 270° from", "estimate-270"),
    ],
)
def test_another_convention_is_named_with_its_offset(directions, sign, offset, what, expression):
    table = estimates(directions=directions)
    said = said_of(table.assign(estimate=(offset + sign * table["estimate"]) % 360))
    assert said.startswith(f"The estimates {what}")
    assert offered_columns(said) == {"estimate": expression}


def test_an_offset_that_is_no_right_angle_is_given_as_it_is():
    table = estimates(400, kappa=3000)
    assert "rotated by 55° " in said_of(table.assign(estimate=(table["estimate"] + 55) % 360))
    assert not said_of(table.assign(estimate=(table["estimate"] + 25) % 360))


def test_orientations_have_offsets_in_their_own_degrees():
    table = estimates() / 2
    turned = table.assign(estimate=(table["estimate"] + 90) % 180)
    assert "rotated by 90° " in said_of(turned, period=180)
    assert not said_of(table, period=180)


def clicks(centre=(0, 0), up=1):
    table = estimates()
    angles = np.radians(table.pop("estimate"))
    x, y = centre[0] + 250 * np.cos(angles), centre[1] + up * 250 * np.sin(angles)
    return table.assign(estimate_x=x, estimate_y=y)


def test_clicks_from_a_corner_or_with_y_downward():
    said = said_of(clicks((640, 400), up=-1))
    assert "all lie in one quadrant, from 0° to 90°" in said
    assert offered_columns(said) == {"estimate_x": "estimate_x-640", "estimate_y": "400-estimate_y"}
    said = said_of(clicks(up=-1))
    assert offered_columns(said) == {"direction": "0-direction", "estimate_y": "-estimate_y"}
    assert not said_of(clicks())


def test_choices_at_or_below_chance():
    reversed_keys = said_of(choices(0.2, 60))
    assert "are below chance. Are the keys reversed?" in reversed_keys
    assert offered_columns(reversed_keys) == {"choice": "180-choice"}
    assert offered_columns(said_of(choices(0.2, options=(90, 270)))) == {"choice": "360-choice"}
    assert "no better than chance" in said_of(choices(0.5))
    assert "no better than chance" in said_of(choices(0.25, options=(0, 90, 180, 270)))
    assert not said_of(choices(0.45, options=(0, 90, 180, 270)))
    assert not said_of(choices(0.5, 12))  # too few to tell
    errors = pd.DataFrame({"wrong": [0, 0, 0, 1] * 20})
    assert "'correct=wrong==0'" in said_of(errors, columns={"correct": "wrong"})


def test_four_options_can_be_mirrored():
    table = choices(0.8, options=(0, 90, 180, 270))
    said = said_of(table.assign(choice=(90 - table["choice"]) % 360))
    assert "choices mirror" in said and offered_columns(said) == {"direction": "90-direction"}


def coded(table, name, values):
    return table.drop(columns=table.columns[1]).assign(**{name: values})


SOUND, PICKED, FOUR = estimates(), choices(0.85), choices(0.8, options=(0, 90, 180, 270))


@pytest.mark.parametrize(
    ("table", "columns", "sound"),
    [
        (coded(SOUND, "the dial", 90 - SOUND["estimate"]), {"estimate": "the dial"}, SOUND),
        (coded(SOUND, "dial", SOUND["estimate"] + 80), {"estimate": "dial+10"}, SOUND),
        (coded(SOUND, "estimate", np.radians(SOUND["estimate"])), {}, SOUND),
        (clicks((640, 400), up=-1), {}, SOUND),
        (coded(PICKED, "choice", 180 - PICKED["choice"]), {}, PICKED),
        (coded(FOUR, "choice", (FOUR["choice"] + 90) % 360), {}, FOUR),
    ],
)
def test_the_offered_option_mends_the_trials(table, columns, sound):
    reading = {"period": 360, "units": "degrees"}
    offered = offered_columns(said_of(table, columns=columns, **reading))
    mended, expected = read_trials(table, offered, **reading), read_trials(sound)
    errors = [(t.table["estimate"] - t.table["direction"]).to_numpy() for t in (mended, expected)]
    assert offered and np.abs(difference(*errors)).max() < 1e-4


def test_hard_trials_do_not_hide_easy_ones():
    hard, easy = choices(0.5, 3000).assign(coherence=0.005), choices(0.95, 40).assign(coherence=0.5)
    assert not said_of(pd.concat([hard, easy], ignore_index=True))
    assert not said_of(hard.assign(coherence=0))


def test_guessed_estimates_but_not_those_that_keep_the_axis():
    assert "estimates are no better than chance" in said_of(estimates(kappa=1e-6))
    table = estimates(400)
    assert not said_of(table.assign(estimate=(table["estimate"] + 180 * (table.index % 2)) % 360))


def test_a_pull_toward_a_prior_or_a_favourite_is_no_fault():
    table = estimates(1000, kappa=30, directions=range(130, 190))
    pulled = table.assign(estimate=0.2 * table["estimate"] + 0.8 * 225, prior=1, prior_mean=225)
    assert not said_of(pulled)
    noise = np.random.default_rng(1).normal(0, 8, 1000)
    assert not said_of(table.assign(estimate=200 + noise))
    wide = estimates(1000, directions=range(125, 326))
    assert not said_of(wide.assign(estimate=225 + noise, prior=1, prior_mean=225))


@pytest.mark.parametrize("name", ["bayes-mean", "switching"])
@pytest.mark.parametrize("kappa_prior", [0.5, 30, 300])
def test_observers_with_any_prior_raise_no_alarm(name, kappa_prior):
    values = {"kappa_prior": kappa_prior, "kappa_evidence": 2, "kappa_motor": 100, "lapse": 0}
    for seed in range(5):
        assert not causes(Observer(name).simulate(paper_design(400, seed), values, seed=seed))


def test_sound_subjects_seldom_raise_an_alarm():
    alarms = 0
    for count in (10, 40, 300):
        for make, level in ((estimates, {"kappa": 1}), (choices, {"accuracy": 0.72})):
            parts = [make(count=count, seed=s, **level).assign(subject=s) for s in range(100)]
            trials = read_trials(pd.concat(parts, ignore_index=True), period=360, missing=["none"])
            alarms += sum(len(causes(alone)) for _, alone in trials.split("subject"))
    assert alarms <= 6  # of 600 poor performers, each in a file of their own


def test_only_sound_subjects_get_advice_on_modifiers():
    sound, mirrored = estimates(600), estimates(600, seed=1)
    sound["estimate"] = (sound["estimate"] + 180 * (sound.index % 5 == 0)) % 360
    mirrored["estimate"] = (90 - mirrored["estimate"]) % 360
    table = pd.concat([sound.assign(subject="a"), mirrored.assign(subject="b")], ignore_index=True)
    trials = read_trials(table)
    first, *advice = misfits(fit("sensory", trials, starts=1, jobs=1), "sensory")
    assert first.startswith("The estimates of subject b mirror")
    assert "Try +opposite" in " ".join(advice) and "subject b" not in " ".join(advice)
    assert misfits(fit("sensory", trials, starts=1, jobs=1, pool=True), "sensory") == [first]


def test_the_terminal_the_report_and_a_sweep_say_so(command, tmp_path):
    table = choices(0.15).assign(coherence=0.3)
    table.to_csv(tmp_path / "t.csv", index=False)
    printed = " ".join(command("fit", "t.csv", "--observer", "sensory", "--out", "out").split())
    for text in (printed, (tmp_path / "out/report.html").read_text(encoding="utf-8")):
        assert "Are the keys reversed?" in text and "Try " not in text.replace("Try more", "")
    swept = sweep({"dots.speed": [3]}, read_trials(table), "sensory+population", samples=100)
    assert any("below chance" in note for note in swept.notes)


def test_noise_at_zero_is_explained():
    setup = Setup(DotField(count=40, aperture=3, duration=0.1))
    sharp, dull = estimates(200, kappa=200), estimates(200, kappa=0.4)
    table = pd.concat([sharp.assign(subject="a"), dull.assign(subject="b")], ignore_index=True)
    trials = read_trials(table.assign(coherence=0.3))
    options = {"setup": setup, "samples": 400, "jobs": 1, "starts": 2}
    result = fit("sensory+population", trials, fixed={"lapse": 0, "kappa_motor": 300}, **options)
    (sentence,) = noiseless(result.parameters)
    assert "noise ended at 0 for subject a: " in sentence and sentence in findings(result)
    assert not noiseless(
        fit("sensory+population", trials, fixed={"noise": 0}, **options).parameters
    )


@pytest.mark.parametrize(
    ("name", "what"),
    [
        ("keys_swapped", "below chance. Are the keys reversed?"),
        ("dial_convention", "mirror the directions: they lie near 90°"),
        ("click_pixels", "all lie in one quadrant"),
    ],
)
def test_the_shared_cases(name, what, shared):
    (cause,) = causes(read_trials(shared / f"cases/open/{name}.csv"))
    assert what in cause.sentence


PUBLISHED = {
    "data01_direction4priors.csv.gz": {},
    "bae_luck_2018_motion.csv": {
        "subject": "subject_Num",
        "direction": "TargetDirection",
        "estimate": "RespAngle",
        "coherence": "motionCoh",
    },
    "pascucci_2019_orientation.csv": {
        "subject": "observer",
        "direction": "orientation",
        "estimate": "reported",
    },
    "roitman_shadlen_2002.csv": {"subject": "monkey", "coherence": "coh", "correct": "correct"},
    "toepfer_2022_bar.csv.gz": {},
    "katz_2015_duration.csv.gz": {},
    "kang_2017_rt.csv.gz": {"coherence": "signed_coherence"},
    "palmer_2005_rt.csv.gz": {"coherence": "signed_coherence"},
    "rausch_2014_estimates.csv.gz": {},
    "orchard_2022_spread.csv.gz": {},
}


def test_in_published_data_only_those_who_guessed_are_named(shared):
    subjects, accuracies = 0, []
    for name, columns in PUBLISHED.items():
        period = 180 if "orientation" in name else 360
        trials = read_trials(shared / "data" / name, columns, period=period)
        subjects += len(trials.subjects)
        for cause in causes(trials):
            assert "orchard" in name and "no better than chance" in cause.sentence
            table = trials.select(cause.subjects).table
            correct = (table["direction"] < 90) == (table["estimate"] == 0)
            accuracies += correct.groupby(table["subject"]).mean().round(2).tolist()
            assert len(table) == 1600 * len(cause.subjects)
    assert (subjects, len(accuracies), min(accuracies), max(accuracies)) == (194, 5, 0.5, 0.52)
