from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest

from motionsim import InputError
from motionsim.circular import wrap
from observers import Observer, Trials, fit, paper_design
from observers.studies.paper import analyses, download
from observers.studies.recovery import simulate_subject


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
