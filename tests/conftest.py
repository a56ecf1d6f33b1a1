import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import matplotlib
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from likelihoods import motion_energy_bank, per_dot_bank
from motionsim_cli.main import main
from observers import Observer, paper_design, read_trials

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with patch.dict(os.environ, MOTIONSIM_CACHE=str(folder)):
        yield folder


@pytest.fixture(scope="session", autouse=True)
def one_core():
    """Tests already run side by side. Those of parallel work ask for their jobs."""
    with patch.dict(os.environ, LOKY_MAX_CPU_COUNT="1"), threadpool_limits(1):
        yield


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
    """Run `motionsim` as a user does, in a folder of its own.

    Starting Python takes longer than most commands, so only a plug-in, or a test that asks to be
    `apart`, gets a process of its own.
    """

    def run(*arguments, fails=False, apart=False, **options):
        words = list(map(str, arguments))
        if apart or options or "--plugin" in words:
            line = [sys.executable, "-m", "motionsim_cli", *words]
            done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **options)
            status, out, errors = done.returncode, done.stdout, done.stderr
        else:
            with (
                chdir(tmp_path),
                patch.object(sys, "argv", ["motionsim", *words]),
                redirect_stdout(StringIO()) as printed,
                redirect_stderr(StringIO()) as warned,
                pytest.raises(SystemExit) as ending,
            ):
                main()
            status, out, errors = ending.value.code, printed.getvalue(), warned.getvalue()
        assert "Traceback" not in errors, errors
        assert bool(status) == fails, errors
        return errors if fails else out

    return run
