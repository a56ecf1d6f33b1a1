from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from motionsim import InputError
from motionsim.circular import wrap
from observers import Observer, Trials, fit, paper_design
from observers.studies.paper import analyses, download, reproduction
from observers.studies.recovery import simulate_subject
from tests.reference.observers import THETA, log_von_mises
from tests.reference.switching import TRUTH, small_design


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    served = tmp_path / "served.csv"
    served.write_bytes(b"hello\n")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        monkeypatch.setenv(
            "MOTIONSIM_DATA_URL", f"http://127.0.0.1:{server.server_port}/served.csv"
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


def test_the_trials_are_downloaded_once(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(
        download, "BLOB_ID", "ce013625030ba8dba906f756967f9e9ca394464a"
    )  # git's, for "hello\n"
    path = download.authors_trials(tmp_path / "cache")
    mirror.unlink()
    assert download.authors_trials(tmp_path / "cache").read_bytes() == b"hello\n"
    path.write_bytes(b"hel")
    with pytest.raises(InputError, match=r"(?s)404.*motionsim reproduce data01"):
        download.authors_trials(tmp_path / "cache")


def test_a_download_that_differs_is_not_kept(mirror, tmp_path):
    with pytest.raises(InputError, match="not the authors'"):
        download.authors_trials(tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def answering(estimate):
    table = paper_design().table
    return Trials(table.assign(estimate=wrap(estimate(table))))


def test_slopes_measure_the_pull_of_the_prior_early_and_late():
    def estimate(table):
        gain = np.where(table["trial"] < 100, 4, 2) * table["coherence"]
        return 225 + gain * (wrap(table["direction"] - 45) - 180)

    row = analyses.slopes(answering(estimate)).iloc[0]
    assert (row["early_slope"], row["late_slope"], row["r"]) == pytest.approx((0.56, 0.28, 1))


def test_attraction_tells_the_prior_from_the_previous_trial():
    to_prior = analyses.attraction(
        answering(lambda t: t["direction"] - 3 * np.sign(wrap(t["direction"] - 45) - 180))
    )
    to_previous = analyses.attraction(answering(lambda t: t["direction"].shift(fill_value=0)))
    assert to_prior["toward_prior_deg"].tolist() == pytest.approx([3, 3])
    assert to_previous["ci_high"].max() < 0


def test_prior_widths_and_halves_of_steady_subjects():
    truth = {
        "kappa_evidence": 3,
        "kappa_prior": {10: 33.3, 20: 8.7, 40: 0.75, 80: 0.75},
        "kappa_motor": 60,
        "lapse": 0.01,
    }
    subjects = (
        simulate_subject(Observer("switching"), paper_design(4000, n), str(n), truth, n)[0]
        for n in range(6)
    )
    trials = Trials.joined(subjects, "")
    widths = analyses.prior_widths(fit("switching", trials, jobs=1))
    assert widths["median_sd"].tolist() == pytest.approx([10, 20, 80, 80], rel=0.1)
    assert (widths["p"] < 0.05).tolist() == [False, False, True, False]
    halves = analyses.halves(
        *(fit("switching", half, jobs=1) for half in analyses.split_in_halves(trials))
    )
    assert np.allclose(halves["first_median"], halves["second_median"], rtol=0.3)


def test_the_papers_attraction_is_found_in_its_trials(paper_trials):
    assert analyses.attraction(paper_trials)["ci_low"].iloc[-1] > 0


@pytest.fixture(scope="module")
def reproduced():
    """On three small subjects, and of the observers that the tables read."""
    designs = (small_design(800, n, name) for n, name in enumerate("234"))
    subjects = (Observer("switching").simulate(each, TRUTH, n) for n, each in enumerate(designs))

    def fewer(observers, trials, **options):
        few = "switching,bayes-map,bayes-map+learning"
        return fit(few if "published" in observers else observers, trials, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reproduction, "fit", fewer)
        fixed = {"kappa_evidence": 4, "kappa_motor": 40, "lapse": 0.05}
        return reproduction.reproduce(Trials.joined(subjects, ""), fixed=fixed, starts=1, jobs=1)


def student(values):
    return np.mean(values), *stats.t.interval(
        0.95, len(values) - 1, np.mean(values), stats.sem(values)
    )


def signed_rank(differences):
    """Wilcoxon's statistic and two-sided p, from every pattern of signs."""
    ranks = stats.rankdata(np.abs(differences))
    signs = [np.asarray(differences) > 0, *map(np.array, product([False, True], repeat=len(ranks)))]
    seen, *possible = (min(ranks @ each, ranks @ ~each) for each in signs)
    return seen, np.mean(np.array(possible) <= seen)


def aics(result, observer):
    return result.table.query("observer == @observer")["aic"].to_numpy()


def values(result, observer, parameter, condition="", column="value"):
    rows = "observer == @observer and parameter == @parameter and condition == @condition"
    return result.parameters.query(rows)[column].to_numpy()


def test_the_table_of_the_comparison(reproduced):
    gaps = aics(reproduced.fits, "bayes-map") - aics(reproduced.fits, "switching")
    row = reproduced.tables["paper_comparison"].set_index("observer").loc["bayes-map"]
    columns = ["mean_difference", "ci_low", "ci_high", "subjects_won", "monte_carlo_se", "paper"]
    assert row[columns].tolist() == pytest.approx([*student(gaps), (gaps < 0).sum(), 0, 395])


def test_the_table_of_prior_widths(reproduced):
    table = reproduced.tables["prior_widths"].set_index(["observer", "prior"])
    for observer, prior, paper in [("switching", 20, (31, 0.06)), ("bayes-map", 80, (96, 0.0005))]:
        kappas = values(reproduced.fits, observer, "kappa_prior", str(prior))
        widths = np.sqrt([np.exp(log_von_mises(180, k)) @ (THETA - 180) ** 2 for k in kappas])
        assert table.loc[observer, str(prior)].tolist() == pytest.approx(
            [prior, np.median(widths), *signed_rank(widths - prior), *paper]
        )


def test_the_table_of_halves(reproduced):
    trials, table = reproduced.fits.trials, reproduced.tables["halves"].set_index("measure")
    first = trials.table["block"] <= 2
    halves = [fit("switching", trials.where(own), starts=1, jobs=1) for own in (first, ~first)]
    for measure, (early, late), paper in [
        ("aic", [aics(half, "switching") for half in halves], 0.62),
        ("kappa_prior[80]", [values(h, "switching", "kappa_prior", "80") for h in halves], 0.9),
    ]:
        assert table.loc[measure].tolist() == pytest.approx(
            [np.median(early), np.median(late), *signed_rank(late - early), paper]
        )


def test_the_tables_of_slopes_attraction_and_learning(reproduced):
    fits, tables = reproduced.fits, reproduced.tables
    correlations, toward = [], {}
    for subject, own in fits.trials.table.groupby("subject"):
        offset = wrap(own["direction"] - 45) - 180
        answer = offset / 2 + wrap(own["estimate"] - 45 - offset / 2) - 180
        early, late = (
            [
                stats.linregress(offset[rows.index], answer[rows.index]).slope
                for _, rows in own[end].groupby(["coherence", "prior"])
            ]
            for end in (own["trial"] < 100, own["trial"] >= 100)
        )
        r = np.corrcoef(early, late)[0, 1]
        correlations.append(r)
        row = tables["slopes"].set_index("subject").loc[subject]
        # With four points, r is uniform when there is no correlation.
        assert row.tolist() == pytest.approx([np.mean(early), np.mean(late), r, 1 - abs(r)])
        errors = wrap(own["estimate"] - own["direction"] + 180) - 180
        toward[subject] = [
            error if now < 0 else -error
            for error, now, before, trial in zip(
                errors, offset, offset.shift(), own["trial"], strict=True
            )
            if trial and (0 < now < before or before < now < 0)
        ]
    toward["all"] = np.concatenate(list(toward.values()))
    for subject, *row in tables["attraction"].itertuples(index=False):
        assert row == pytest.approx([len(toward[subject]), *student(toward[subject])])

    taus, errors = (values(fits, "bayes-map+learning", "tau", column=c) for c in ("value", "se"))
    gains = aics(fits, "bayes-map+learning") - aics(fits, "bayes-map")
    assert tables["learning"]["subject"].tolist() == ["2", "3", "4"]
    learnt = tables["learning"][["tau", "se", "aic_less_bayes_map"]].T
    assert np.array_equal(learnt, [taus, errors, gains], equal_nan=True)
    assert np.allclose(
        tables["paper_analyses"].set_index("measure"),
        [
            [*student(correlations), 0.84, 0.73, 0.94],
            [*student(toward["all"]), 4.35, 3.14, 5.57],
            [*student(taus), 14.9, 6.1, 23.7],
        ],
    )


def test_the_tables_of_chans_report(reproduced):
    fits, table = reproduced.chan_fits, reproduced.tables["chan"]
    assert table["observer"].tolist() == ["bayes-map", "switching", "triple-switching"]
    assert table["chan_aic"].tolist() == [9667.11, 8423.83, 8192.80]
    for row, count in zip(table.itertuples(), [12, 12, 16], strict=True):
        masses = fits.predict(row.observer)[np.arange(800), fits.trials.bins("estimate")]
        assert (row.subject, row.n_trials, row.n_parameters) == ("2", 800, count)
        assert (row.aic, row.aic_per_radian) == pytest.approx(
            [2 * (count - np.log(masses / width).sum()) for width in (1, np.radians(1))]
        )
    wide = pd.pivot_table(
        fits.parameters, "value", ["coherence", "prior"], ["observer", "parameter"]
    )
    prior, evidence = wide["switching", "kappa_prior"], wide["switching", "kappa_evidence"]
    table = reproduced.tables["chan_switching"].set_index(["coherence", "prior"]).loc[wide.index]
    assert table["p_prior"].tolist() == pytest.approx((prior / (prior + evidence)).tolist())
    assert table["p_bayes"].tolist() == wide["triple-switching", "p_bayes"].tolist()
