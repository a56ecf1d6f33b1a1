import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

from likelihoods import motion_energy_bank, per_dot_bank
from observers import Observer, paper_design, read_trials

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOTIONSIM_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def shared():
    if "MOTIONSIM_SHARED" not in os.environ:
        pytest.skip("MOTIONSIM_SHARED does not name the folder of real data")
    return Path(os.environ["MOTIONSIM_SHARED"])


@pytest.fixture(scope="session")
def paper_trials(shared):
    return read_trials(shared / "data/data01_direction4priors.csv.gz")


@pytest.fixture(scope="session")
def energy_bank(cache):
    return motion_energy_bank()


@pytest.fixture(scope="session")
def dot_bank(cache):
    return per_dot_bank(samples=1000)


@pytest.fixture(scope="session")
def trials():
    """One simulated subject: ten blocks, so two or more of each prior."""
    return Observer("switching").simulate(paper_design(2000), seed=1)


@pytest.fixture
def command(tmp_path):
    """Run `motionsim` as a user does, in a folder of its own."""

    def run(*arguments, fails=False, **options):
        line = [sys.executable, "-m", "motionsim_cli", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert bool(done.returncode) == fails, done.stderr
        return done.stderr if fails else done.stdout

    return run
