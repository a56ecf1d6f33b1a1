import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

from motionsim import (
    DotField,
    Dots,
    FilterBank,
    InputError,
    MotionEnergy,
    dot_energy,
    plot,
    reverse_correlation,
)
from motionsim.filtering.temporal import taps
from observers import read_trials
from observers.recorded import check_directions, match_dots

TIME = np.arange(5) / 100


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"directions": 5, "window": "stimulus"},
        {"pooling": "tiles", "output": "amplitude"},
        {"normalisation": "divisive", "directions": 4},
        {"temporal_frequencies": 12, "decoder": "template"},
    ],
    ids=str,
)
def test_many_trials_give_what_each_does_alone(changes):
    filters, dots = FilterBank(**changes), DotField().simulate(0.5, [10, 100, 200, 300])
    lengths = np.array([30, 1, 17, 30])
    dots.xy[np.arange(30) >= lengths[:, None]] = np.nan
    many = dot_energy(replace(dots, lengths=lengths), filters)
    assert many.labels["trial"].tolist() == [1, 2, 3, 4]
    for at, trial in enumerate(many):
        alone = dot_energy(Dots(dots.xy[at : at + 1, : lengths[at]], dots.field), filters)
        assert isinstance(alone, MotionEnergy) and np.array_equal(trial.time, alone.time)
        assert trial.responses == pytest.approx(alone.responses, rel=1e-3, abs=1e-12)
        assert (
            np.abs(trial.opponent - alone.opponent).max() < 2e-4 * alone.by_direction.max() + 1e-12
        )
        assert many.direction[at] == pytest.approx(alone.direction, abs=0.05, nan_ok=True)
        assert many.by_direction[at] == pytest.approx(alone.by_direction, rel=1e-3, abs=1e-12)


def test_long_trials_and_any_number_of_jobs():
    dots = DotField(count=10, frames=270).simulate(0.5, samples=2)
    assert np.array_equal(dot_energy(dots)[1].opponent, dot_energy(dots.take(1)).opponent)
    dots = DotField(count=10, frames=5).simulate(0.5, samples=230)
    assert np.array_equal(dot_energy(dots, jobs=1).opponent, dot_energy(dots, jobs=2).opponent)


def as_opponent(vectors):
    return (vectors[..., None] * np.exp(-2j * np.pi * np.arange(8) / 8)).real


def test_two_choices_give_half_the_difference_of_means():
    energy = np.random.default_rng(0).normal(size=(20, 5))
    found = reverse_correlation(as_opponent(energy), TIME, [0] * 10 + [180] * 10, 0, 0.1)
    low, high = stats.ttest_ind(energy[:10], energy[10:]).confidence_interval()
    assert found.kernel == pytest.approx((energy[:10] - energy[10:]).mean(axis=0) / 2, rel=1e-4)
    assert np.array([found.low, found.high]) == pytest.approx(np.array([low, high]) / 2, rel=1e-4)
    assert found.trials.tolist() == [20] * 5
    assert np.array_equal(plot.kernel(found).lines[-1].get_ydata(), found.kernel)
    pyplot.close("all")


@pytest.mark.parametrize("task", ["choices", "few directions", "any direction"])
def test_a_known_weighting_is_recovered_and_signal_is_not_kernel(task):
    generator, weights, count = np.random.default_rng(1), np.array([0, 1, 0.5, 0, -0.25]), 20000
    options = {"choices": [0, 180], "few directions": range(5, 360, 10)}.get(task)
    direction = generator.choice(options, count) if options else generator.uniform(0, 360, count)
    coherence = generator.choice([0.2, 1.5], count)
    noise = generator.normal(size=(count, 5, 2)) @ [1, 1j]
    motion = (coherence * np.exp(1j * np.radians(direction)))[:, None] + noise
    seen = motion @ weights
    response = 180.0 * (seen.real < 0) if task == "choices" else np.angle(seen, deg=True)
    found = reverse_correlation(as_opponent(motion), TIME, response, direction, coherence)
    assert found.kernel / found.kernel[1] == pytest.approx(weights, abs=0.04)


@pytest.mark.parametrize("repeats", [2, 30])
def test_intervals_cover_95_percent(repeats):
    generator, direction = np.random.default_rng(2), np.arange(120) // repeats * 6.0
    motion = 3 + generator.normal(size=(120, 1500, 2)) @ [1, 1j]
    motion[::4, 1000:] = np.nan
    response = direction + generator.normal(0, 60, 120)
    found = reverse_correlation(as_opponent(motion), np.arange(1500), response, direction, 0.1)
    assert np.mean((found.low < 0) & (found.high > 0)) == pytest.approx(0.95, abs=0.017)
    assert found.trials[[0, -1]].tolist() == [120, 60 if repeats == 2 else 90]


def test_the_kernel_of_real_dots_is_the_weighting_delayed_by_the_filters():
    filters = FilterBank(spatial_frequencies=1, temporal_frequencies=8, directions=8)
    dots = DotField(count=40, frames=60, speed=8).simulate(0, samples=1500)
    moves = np.diff(dots.xy[..., 0], axis=1)
    rightward, energy = (
        np.where(np.abs(moves) < 0.1, moves, 0).sum(axis=2),
        dot_energy(dots, filters),
    )
    power = np.abs(taps(filters, 100)[0]) ** 2
    delay = power @ np.arange(power.size) / power.sum() / 100
    for start in (5, 35):
        response = 180.0 * (rightward[:, start : start + 15].sum(axis=1) < 0)
        found = reverse_correlation(energy.opponent, energy.time, response, 0, 0)
        middle, top = (start + 8) / 100 + delay, found.kernel > found.kernel.max() / 2
        assert found.time[top].mean() == pytest.approx(middle, abs=0.02)
        assert top.sum() == pytest.approx(15, abs=4) and (found.low[top] > 0).all()
        assert (
            np.abs(found.kernel[np.abs(found.time - middle) > 0.15]).max() < found.kernel.max() / 3
        )


@pytest.mark.parametrize(
    ("response", "condition", "message"),
    [([0, 0, 0, 0], 1, "Too few"), ([0, 9, 5, 7], range(4), "bin the"), ([0, 9], 1, "each of 4")],
)
def test_a_kernel_needs_responses_that_differ(response, condition, message):
    with pytest.raises(InputError, match=message):
        reverse_correlation(np.ones((4, 5, 8)), TIME, response, 0, condition)


TABLE = pd.DataFrame(
    {
        "subject": [*"aaabbb"],
        "trial": [3, 1, 2] * 2,
        "direction": [10, 200, 300] * 2,
        "estimate": [5, None, 290, 20, 215, None],
    }
)


def numbered_dots(count, **labels):
    xy = np.arange(count)[:, None, None, None] / 10 * np.ones((2, 1, 2))
    return replace(Dots.recorded(xy), labels=pd.DataFrame(labels) if labels else None)


def matched(trials, dots):
    return np.rint(10 * match_dots(trials, dots).xy[:, 0, 0, 0]).tolist()


def test_dots_are_matched_by_id_or_by_place_in_the_file():
    trials = read_trials(TABLE)
    labelled = numbered_dots(7, subject=[*"bbbaaac"], trial=["1", "2", "3.0", 1, 2, 3, 1])
    assert matched(trials, labelled) == [5, 4, 2, 0]
    assert matched(trials, numbered_dots(6)) == [0, 2, 3, 4]
    for only_b in (trials.select("b"), read_trials(TABLE, where={"subject": "b"})):
        assert matched(only_b, numbered_dots(6)) == [3, 4]
        assert matched(only_b, numbered_dots(3, trial=[1, 2, 3])) == [2, 0]
    nameless = read_trials(TABLE[:3].drop(columns="subject"))
    assert matched(nameless, numbered_dots(3, subject=[*"ccc"], trial=[1, 2, 3])) == [2, 1]


@pytest.mark.parametrize(
    ("count", "labels", "message"),
    [
        (4, {}, "4 trial.s. and the trial file has 6"),
        (3, {"trial": [1, 2, 3]}, "trial file has trial 3 more than once"),
        (2, {"subject": [*"aa"], "trial": [1, 1]}, "dots have subject a, trial 1 more than once"),
        (
            2,
            {"subject": [*"aa"], "trial": [2, 3]},
            "lack 2 of the 4 trials, first subject b, trial 3",
        ),
    ],
)
def test_mismatched_dots_are_explained(count, labels, message):
    with pytest.raises(InputError, match=message):
        match_dots(read_trials(TABLE), numbered_dots(count, **labels))


def test_trials_without_directions_cannot_meet_dots():
    table = pd.DataFrame({"coherence": [0.1, 0.2] * 5, "correct": [1, 1, 0, 1, 1] * 2})
    with pytest.raises(InputError, match="direction on the screen"):
        check_directions(read_trials(table, {"correct": "correct"}))


def test_the_command_gives_a_result_for_each_trial(command, tmp_path):
    rows = [
        (name, frame, 0.03 * frame * dx, 0.03 * frame * dy)
        for name, frames, dx, dy in (("=up, 5%", 20, 0, 1), ("left", 10, -1, 0))
        for frame in range(frames)
    ]
    pd.DataFrame(rows, columns=["trial", "frame", "x", "y"]).to_csv(tmp_path / "d.csv", index=False)
    listed = json.loads(command("energy", "d.csv", "--frame-rate", 100, "--json", "--out", "o.csv"))
    assert [each["trial"] for each in listed] == ["=up, 5%", "left"]
    assert [each["direction"] for each in listed] == pytest.approx([90, 180], abs=0.1)
    saved = pd.read_csv(tmp_path / "o.csv").groupby("trial", sort=False)
    for (name, rows), expected, each in zip(saved, ("'=up, 5%", "left"), listed, strict=True):
        assert name == expected and rows["time"].tolist() == pytest.approx(each["time"])
        assert rows.to_numpy()[:, 2:].astype(float) == pytest.approx(
            np.array(each["opponent_energy"]), rel=1e-6
        )


def test_the_command_saves_each_subjects_kernel(command, tmp_path):
    direction, coherence = np.tile([0, 180], 30), np.repeat([0.05, 0.1, 0.05, 0.1], 15)
    dots = DotField(count=30, frames=10).simulate(coherence, direction)
    energy = dot_energy(dots)
    choice = np.where(energy.opponent[:, :, 0].sum(axis=1) > 0, 0.0, 180)
    choice[3] = np.nan
    table = {"subject": [*"a" * 30, *"b" * 30], "coherence": coherence, "direction": direction}
    pd.DataFrame(table | {"choice": choice}).to_csv(tmp_path / "t.csv", index=False)
    np.save(tmp_path / "d.npy", dots.xy)
    line = "energy", "d.npy", "--frame-rate", 100, "--kernel", "k.csv"
    assert "--responses" in command(*line, fails=True)
    (tmp_path / "k.csv").write_text("old")
    command(*line, "--responses", "t.csv", "--column", "choice=choice", "--force")
    saved = pd.read_csv(tmp_path / "k.csv")
    for subject, own in (("a", slice(30)), ("b", slice(30, None))):
        expected = reverse_correlation(
            energy.opponent[own], energy.time, choice[own], direction[own], coherence[own]
        )
        for name, values in vars(expected).items():
            assert saved[name][saved["subject"] == subject].to_numpy() == pytest.approx(
                values, abs=1e-4 * np.abs(values).max()
            )
