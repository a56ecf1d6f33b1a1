"""What figures and reports show, against values worked out from the trials."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import ndtri
from scipy.stats import circmean

from likelihoods import Population, motion_energy_bank
from likelihoods import plot as bank_plot
from motionsim import InputError
from observers import Observer, fit, plot, read_trials, sweep
from observers.report import drawing, fits, sweeps
from observers.report.banks import bank_report
from observers.report.findings import findings
from observers.results.exceedance import protected_exceedance


def axes():
    return Figure().subplots()


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label)).get_xydata().T


def titles(report):
    assert report.failure is None
    return [section.title for section in report.sections]


@pytest.fixture(scope="module")
def estimates():
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: generator.integers(0, 360, 900) for name in ("direction", "estimate")}
    )
    table = table.assign(subject=np.arange(900) // 450, coherence=generator.uniform(0.1, 0.5, 900))
    values = {"gain": 40, "exponent": 1, "kappa_motor": 50, "lapse": 0.02}
    trials = Observer("sensory+power-law").simulate(read_trials(table.round(2)), values)
    fixed = values | {"bias_cos": 0, "p_enter": 0.05, "p_leave": 0.1}
    return fit("sensory+power-law+bias+states", trials, fixed=fixed, pool=True, starts=1, jobs=1)


@pytest.fixture(scope="module")
def choices():
    generator = np.random.default_rng(0)
    table = {name: generator.choice([0, 180], 1200) for name in ("direction", "choice")}
    table["coherence"] = generator.choice([0.02, 0.05, 0.1, 0.2, 0.4], 1200)
    table["dots.duration"] = generator.choice([0.1, 0.2], 1200)
    name, values = "sensory+vector+power-law", {"gain": 9, "exponent": 1, "lapse": 0.02}
    trials = Observer(name).simulate(read_trials(pd.DataFrame(table)), values)
    return fit(name, trials, starts=1, jobs=1)


@pytest.fixture(scope="module")
def small_bank():
    return motion_energy_bank(samples=200, jobs=1)


def test_mean_errors_are_circular_means(estimates):
    name, table = estimates.reference, estimates.trials.table
    error = (table["estimate"] - table["direction"] + 180) % 360 - 180
    mean = partial(circmean, low=-180, high=180)
    ax = plot.error_by_direction(estimates, name, ax=axes())
    data, fitted = drawn(ax, "Data")[1], drawn(ax, "sensory")[1]
    assert data == pytest.approx(error.groupby(table["direction"] // 10).apply(mean).to_numpy())
    own = table["direction"] < 10
    turns = np.exp(1j * np.radians(np.arange(360) - table["direction"][own].to_numpy()[:, None]))
    assert fitted[0] == pytest.approx(np.angle((estimates.predict(name)[own] * turns).sum(), True))
    left = plot.error_by_direction(estimates, name, residual=True, ax=axes())
    assert drawn(left, "Data")[1] == pytest.approx(data - fitted)

    apart = (table.groupby("subject")["direction"].shift() - table["direction"] + 180) % 360 - 180
    x, y = drawn(plot.serial_dependence(estimates, name, ax=axes()), "Data")
    assert y[abs(x - 40).argmin()] == pytest.approx(mean(error[apart.between(30, 50)]))


def test_states_parameters_and_histograms_suit_a_pooled_staircase(estimates):
    name, table = estimates.reference, estimates.trials.table
    line = plot.states(estimates, name, subject=1, ax=axes()).lines[0]
    assert line.get_ydata() == pytest.approx(estimates.state_probabilities(name)[450:])
    ax = plot.parameter(estimates, name, "bias_sin", axes())
    values = estimates.parameters.query("parameter == 'bias_sin'")["value"].to_numpy()
    assert ax.lines[0].get_xydata().tolist() == [list(each) for each in enumerate(values)]
    assert ax.get_ylim()[0] < values.min() < values.max() < ax.get_ylim()[1]
    title = plot.histogram(estimates, [name], 0.1, ax=axes()).get_title()
    top = int(title.split("–")[1].split("%")[0]) / 100
    assert title.endswith(f"\n{(table['coherence'] <= top).sum()} trials")
    assert "900 trials from 2 subject(s), pooled" in findings(estimates)[0]


def test_a_row_has_distinct_titles_one_legend_and_a_form_for_phones(estimates):
    report = fits.fit_report(estimates)
    (row,) = report.sections[titles(report).index("Distributions of the estimates")].panels
    images = drawing._row(figure := Figure(), row.draw)
    assert images.keys() == {"svg", "pdf", "stacked"} and "Hidden states" in titles(report)
    assert len({ax.get_title() for ax in figure.axes}) == 3
    assert len(figure.legends) == 1 and not any(ax.get_legend() for ax in figure.axes)


def test_choices_get_a_curve_and_a_threshold_for_each_stimulus(choices):
    table, ax = choices.trials.table, choices.plot(axes())
    right = (table["estimate"] == table["direction"])[table["dots.duration"] == "0.2"]
    assert drawn(ax, "duration=0.2")[1] == pytest.approx(right.groupby(table["coherence"]).mean())
    predicted = choices.psychometric.query("`dots.duration` == '0.1'")["predicted"]
    assert ax.lines[1].get_ydata() == pytest.approx(predicted.to_numpy())

    report = fits.fit_report(choices)
    assert titles(report) == ["Psychometric curves", "Checks of the fit", "Parameters"]
    gain = choices.table["log_likelihood"][0] / 1200 + np.log(2)
    assert f"the choices {gain:.2f} nats a trial better" in report.findings[0]
    *gains, exponent, lapse = choices.parameters["value"]
    for duration, gain, row in zip((0.1, 0.2), gains, choices.thresholds.itertuples(), strict=True):
        threshold = (ndtri((0.816 - lapse / 2) / (1 - lapse)) / gain) ** (1 / exponent)
        interval = f"(95% interval {row.ci_low:.1%} to {row.ci_high:.1%})"
        assert f"{threshold:.1%} {interval} with dots.duration={duration}" in report.findings[1]
    with pytest.raises(InputError, match="psychometric"):
        plot.histogram(choices, [choices.reference], 0.1, ax=axes())


def test_a_file_of_errors_has_no_figure_against_direction():
    errors = np.degrees(np.random.default_rng(0).vonmises(0, 8, 100))
    result = fit("sensory", read_trials(pd.DataFrame({"error": errors})), starts=1, jobs=1)
    report = fits.fit_report(result)
    assert titles(report) == ["Distributions of the estimates", "Checks of the fit", "Parameters"]
    assert not report.sections[1].panels
    assert result.plot(axes()).get_title() == "All trials\n100 trials"


def test_the_population_figures_show_its_vectors_likelihoods_and_weights(small_bank):
    population = Population(small_bank)
    x, y = drawn(bank_plot.population_vectors(population, axes()), "6%")
    clouds = population.summary()
    assert [x.mean(), np.sqrt(np.mean(y**2))] == pytest.approx(
        [clouds["mean"][0] / clouds["across"][0], 1], rel=1e-4
    )
    ax = bank_plot.population_likelihoods(population, axes())
    weak, strong = (drawn(ax, name)[1] for name in ("Weak", "Strong"))
    assert [weak.sum(), strong.sum()] == pytest.approx([1, 1]) and strong.max() > weak.max()
    bars = [bar.get_height() for bar in bank_plot.channel_weights(population, axes()).patches]
    assert bars == pytest.approx(population.weights.T.ravel() / abs(population.weights).max())
    assert "The population read-out" in titles(bank_report(small_bank))


def test_a_sweep_has_a_row_for_each_point_and_stimulus_and_a_group_comparison(choices):
    table = choices.trials.as_saved().query("coherence == 0.1").reset_index(drop=True)
    trials = read_trials(table.assign(subject=table.index % 2).drop(columns="trial"))
    result = sweep({"dots.speed": [1, 4]}, trials, "sensory+population", samples=100, jobs=1)
    labels = plot.sweep_precision(result, ax=axes()).get_yticklabels()
    assert [each.get_text() for each in labels] == [
        f"{speed}; duration={duration}" for speed in (1, 4) for duration in (0.1, 0.2)
    ]
    aic = result.fits.groupby("dots.speed")["aic"].mean()
    assert drawn(result.plot(axes()), "Mean")[0] == pytest.approx(np.sort(aic - aic.min()))
    bic = result.fits.pivot(index="subject", columns="dots.speed", values="bic")
    chances = protected_exceedance(-bic.to_numpy() / 2)
    assert f"probability is {chances.max():.2f}" in sweeps.sweep_report(result).findings[1]


@pytest.mark.parametrize("broken", ["findings", "_sections", "FitResult.comparison"])
def test_a_report_that_cannot_be_built_still_saves_the_fit(broken, choices, monkeypatch, tmp_path):
    monkeypatch.setattr(f"observers.report.fits.{broken}", lambda *_: 1 / 0)
    with pytest.raises(InputError, match=r"ZeroDivisionError.*tables of results are saved in"):
        choices.save(tmp_path)
    saved = pd.read_csv(tmp_path / "parameters.csv")["value"]
    assert saved.tolist() == pytest.approx(choices.parameters["value"].tolist())
    assert (tmp_path / "fits.csv").exists() and not (tmp_path / "report.html").exists()


def test_a_pdf_embeds_the_small_font_and_the_whole_one_only_for_other_scripts():
    def fonts(title):
        pdf = drawing.images_of(drawing.Panel("any", lambda ax: ax.set_title(title)))["pdf"]
        assert b"/FontFile2" in pdf  # TrueType, so that text stays editable
        return set(re.findall(rb"/BaseFont /\w+\+([\w-]+)", pdf))

    assert fonts("κ = 3°") == {b"Figures-DejaVuSans"}
    assert fonts("Жи") == {b"Figures-DejaVuSans", b"DejaVuSans"}
