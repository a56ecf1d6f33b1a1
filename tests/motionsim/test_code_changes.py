"""Nothing made by other code is taken for ours."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.errors import NumbaError

import motionsim
from motionsim._support.cache import PACKAGES
from motionsim._support.jit import inner_kernel, kernel

DIGEST = """
from pathlib import Path
from motionsim._support.cache import code_digest
print(code_digest("motionsim", "likelihoods"))
"""


@pytest.fixture
def python(tmp_path):
    """Runs a script on a copy of the source in `tmp_path`."""
    for package in PACKAGES:
        source = Path(motionsim.__file__).parents[1] / package
        shutil.copytree(source, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "motionsim/__init__.py").write_text("")  # to start quickly

    def run(script):
        line = [sys.executable, "-B", "-c", script]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.split()

    return run


def test_the_digest_covers_every_files_name_and_contents(python, tmp_path):
    added = tmp_path / "likelihoods/report/style.py"
    added.parent.mkdir(exist_ok=True)
    digests = python(DIGEST)
    assert python(DIGEST) == digests
    for text in ("GAIN = 1", "GAIN = 2"):
        added.write_text(text)
        digests += python(DIGEST)
    added.rename(added.with_stem("styles"))
    assert len({*digests, *python(DIGEST)}) == 4


def test_a_process_whose_source_changed_shares_no_key(python):
    edit = "Path('likelihoods/new.py').touch(); print(code_digest('motionsim', 'likelihoods'))"
    assert len({*python(DIGEST + edit), *python(DIGEST)}) == 3


def test_workers_started_after_an_edit_are_refused(python):
    script = """if True:
        import pathlib
        from motionsim.parallel import run
        pathlib.Path("observers/new.py").touch()
        try:
            list(run([int, int], "", 2))
        except ValueError as error:
            print(error)
    """
    assert "source changed" in " ".join(python(script))


def test_machine_code_follows_an_edit_in_another_file(python, tmp_path):
    start = "from motionsim._support.jit import kernel\n"
    inner = start + "GAIN = {}\n@kernel\ndef inner(): return {}"
    (tmp_path / "likelihoods/__init__.py").write_text("")
    (tmp_path / "likelihoods/outer.py").write_text(
        start + "from motionsim.inner import *\n@kernel\ndef outer(): return GAIN * inner()"
    )
    call = "from likelihoods.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    results = []
    for gain, value in [(1, 2), (1, 2), (1, 3), (5, 3)]:
        (tmp_path / "motionsim/inner.py").write_text(inner.format(gain, value))
        results += python(call)
    assert results == ["2", "0", "2", "1", "3", "0", "15", "0"]
    assert len(list(tmp_path.rglob("outer.*.nbi"))) <= 1


def test_numbas_private_switch_still_turns_off_reference_counting():
    def allocate():
        return np.zeros(3)

    def allocate_inside():
        return np.zeros(3)

    assert len(kernel(allocate)()) == 3
    with pytest.raises(NumbaError):
        inner_kernel(allocate_inside)()
