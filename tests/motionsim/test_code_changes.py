"""Nothing made by other code is taken for ours."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.errors import NumbaError

import motionsim
from motionsim._support.digests import PACKAGES, code_digest, covered_modules
from motionsim._support.jit import inner_kernel, kernel

DIGEST = """
from pathlib import Path
from motionsim._support.digests import code_digest
print(code_digest("likelihoods.outer"))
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


@pytest.fixture
def edit(python, tmp_path):
    """`outer` imports `inner` through a package, which also passes on a name from `unused`."""

    def write(name, text):
        (tmp_path / f"likelihoods/{name}.py").write_text(text)

    write("__init__", "from likelihoods.inner import GAIN\nfrom likelihoods.unused import OTHER")
    write("outer", "def scaled(x):\n    from likelihoods import GAIN\n    return GAIN * x")
    write("inner", "GAIN = 1")
    write("unused", "OTHER = 1")
    return write


def test_the_digest_follows_the_code_that_a_module_imports(python, edit):
    digests = python(DIGEST)
    for name, text in [
        ("inner", "GAIN = 2"),
        ("inner", "GAIN = 2.0"),
        ("__init__", "from likelihoods.unused import OTHER as GAIN"),
        ("unused", "OTHER = 2"),
        ("outer", "import likelihoods.inner"),
        ("inner", "GAIN = 3"),
    ]:
        edit(name, text)
        digests += python(DIGEST)
    assert len(set(digests)) == 7


def test_the_digest_ignores_comments_layout_and_code_that_is_not_imported(python, edit, tmp_path):
    before = python(DIGEST)
    edit("inner", '"""About gain."""\n\n# Why.\nGAIN = (\n  1\n)\n"""No unit."""\n')
    edit("unused", "OTHER = 2")
    edit("plot", "COLOUR = 'red'")
    assert python(DIGEST) == before
    kept = list(tmp_path.rglob("inner.*.json"))
    assert len(kept) == 1
    kept[0].write_text(kept[0].read_text()[:20])
    assert python(DIGEST) == before


def test_a_second_start_parses_nothing(python, edit):
    assert python(DIGEST) == python(f"import ast; ast.parse = None{DIGEST}")


@pytest.mark.parametrize(
    ("text", "count"), [("GAIN = 2", 3), ("GAIN = (", 2), ("GAIN = 1  # as before", 1)]
)
def test_a_process_whose_code_changed_shares_no_key(python, edit, text, count):
    change = f"Path('likelihoods/inner.py').write_text({text!r})"
    digests = python(f"{DIGEST}{change}{DIGEST}")
    if text != "GAIN = (":
        digests += python(DIGEST)
    assert len(set(digests)) == count


def test_keys_cover_what_makes_the_result_and_no_more():
    bank = covered_modules("likelihoods.motion_energy.recipes")
    makers = {"motionsim.stimuli.dot_motion", "motionsim.filtering.kernels.spread"}
    assert makers | {"motionsim.filtering.spatial", "likelihoods.store"} <= set(bank)
    assert not [name for name in bank if name.startswith(("motionsim.tables", "observers"))]
    assert "motionsim.filtering.pooling" not in covered_modules("motionsim.stimuli.dot_motion")
    everything = covered_modules(*PACKAGES)
    assert {"observers.rules", "likelihoods.vector"} <= set(everything)
    assert not [name for name in everything if {"plot", "report"} & set(name.split("."))]
    with pytest.raises(ModuleNotFoundError, match=r"observers\.fiting"):
        code_digest("observers.fiting")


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
