import errno
import multiprocessing
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import h5py
import numpy as np
import pytest

from likelihoods import motion_energy_bank, open_bank, store
from motionsim import DotField, FilterBank, InputError
from motionsim.filtering.profiles import PROFILES
from observers import fit

small = partial(motion_energy_bank, coherences=[0.5], samples=100)


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)


def edit_evidence(path):
    with h5py.File(path, "r+") as file:
        file["evidence"][0, 0] = 1


DAMAGES = [flip_a_bit, edit_evidence, lambda path: path.write_bytes(path.read_bytes()[:9000])]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_bank_is_rebuilt_in_the_cache_and_refused_by_name(damage, tmp_path):
    path = small(cache=tmp_path).path
    whole = path.read_bytes()
    damage(path)
    with pytest.raises(InputError, match="truncated or altered"):
        open_bank(path)
    assert small(cache=tmp_path).path.read_bytes() == whole


def test_another_bank_under_the_cached_name_is_not_trusted(tmp_path):
    path = small(cache=tmp_path).path
    shutil.copy(small(seed=1).path, path)
    assert small(cache=tmp_path).seed == 0


def test_foreign_and_newer_files_are_named_as_such(tmp_path):
    path = tmp_path / "file.h5"
    path.write_text("text")
    with pytest.raises(InputError, match="is not a motionsim bank"):
        open_bank(path)
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="an HDF5 file, but not"):
        open_bank(path)
    small().save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="Upgrade"):
        open_bank(path)


def test_whatever_determines_a_bank_is_in_its_key(monkeypatch):
    paths = [
        small().path,
        small(seed=1).path,
        small(samples=101).path,
        small(coherences=[0.4]).path,
    ]
    paths += [small(DotField(speed=3)).path, small(filters=FilterBank(window="stimulus")).path]
    with monkeypatch.context() as patch:
        patch.setitem(PROFILES, "gaussian-derivative", PROFILES["gabor"])
        paths.append(small().path)
    monkeypatch.setattr(store, "code_digest", lambda *_: "other maths")
    assert len({*paths, small().path}) == 8


def test_an_edited_profile_gives_new_responses(monkeypatch):
    banks = []
    for stand_in in ("gabor", "cauchy"):
        monkeypatch.setitem(PROFILES, "mine", PROFILES[stand_in])
        banks.append(small(filters=FilterBank(profile="mine")))
        assert np.array_equal(
            banks[-1].responses, small(filters=FilterBank(profile=stand_in)).responses
        )


def test_killed_and_simultaneous_builds_end_in_the_same_bank(tmp_path):
    line = [
        sys.executable,
        "-m",
        "motionsim_cli",
        "bank",
        "motion-energy",
        "--samples",
        "3000",
        "--cache",
        tmp_path,
    ]
    with subprocess.Popen(line) as build:
        while not list(tmp_path.glob(".*draft*")):
            assert build.poll() is None
            time.sleep(0.002)
        build.kill()
    assert not list(tmp_path.glob("[!.]*.h5"))
    builds = [subprocess.Popen(line, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [build.wait() for build in builds] == [0, 0]
    (built,) = tmp_path.glob("*.h5")
    assert built.read_bytes() == motion_energy_bank(samples=3000).path.read_bytes()


@pytest.mark.parametrize("kind", ["motion-energy", "per-dot"])
def test_a_full_disk_leaves_nothing(kind, command, tmp_path):
    small()  # compiled code is cached first, so that only the bank meets the limit
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (800_000, 800_000))
    error = command(
        "bank", kind, "--samples", 2000, "--cache", "full", fails=True, preexec_fn=limit
    )
    assert "File too large" in error and error.count("\n") == 1
    assert not list((tmp_path / "full").glob("*.h5"))


@pytest.mark.parametrize("daemonic", [True, False])
def test_it_works_inside_a_users_process_pool(daemonic, trials):
    context = multiprocessing.get_context("spawn")
    task = partial(fit, "switching+motion-energy", samples=600, bank_seed=int(daemonic), jobs=2)
    with context.Pool(1) if daemonic else ProcessPoolExecutor(1, context) as pool:
        (result,) = pool.map(task, [trials])
    assert result.table.equals(task(trials).table)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_writing_needs_no_flock(code, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(code, "This disk has no locks")

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr("fcntl.lockf", refuse)
    bank = small(cache=tmp_path / "cache")
    bank.save(tmp_path / "copy.h5")
    assert open_bank(tmp_path / "copy.h5").checksum == bank.checksum
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {
        bank.path,
        tmp_path / "copy.h5",
    }


def test_any_build_clears_a_killed_draft_and_spares_a_live_one(tmp_path):
    small(cache=tmp_path)
    script = """if True:
        import pathlib, sys
        from motionsim._support.files import written_whole
        with written_whole(pathlib.Path(sys.argv[1])) as draft:
            draft.write_text("half a bank")
            print(draft, flush=True)
            input()
    """
    line = [sys.executable, "-c", script, tmp_path / "other.h5"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as build:
        draft = tmp_path / build.stdout.readline().strip()
        small(cache=tmp_path, seed=1)
        assert draft.exists()
        build.kill()
    small(cache=tmp_path)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("user_block", [0, 512])
def test_a_repacked_bank_is_not_called_damaged(user_block, tmp_path):
    bank, packed = small(), tmp_path / "packed.h5"
    with h5py.File(bank.path) as old, h5py.File(packed, "w", userblock_size=user_block) as new:
        new.attrs.update(old.attrs)
        for name, dataset in old.items():
            new.create_dataset(name, data=dataset, compression="gzip")
    packed.write_bytes(bank.path.read_bytes()[:user_block] + packed.read_bytes()[user_block:])
    with pytest.raises(InputError, match="h5repack or a like tool has compressed"):
        open_bank(packed)
