"""A folder of results, which records the files that we wrote and touches no others."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from hashlib import file_digest
from pathlib import Path

from motionsim import InputError
from motionsim._support.files import is_input, refuse_input, write_text, written_whole

PAGE = "report.html"
FIGURES = "report_figures"
MANIFEST = ".motionsim-files.json"
Writers = Mapping[str, Callable[[Path], object]]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _recorded(folder: Path) -> dict[str, str]:
    """The checksum of each file as we wrote it, by its path within the folder."""
    with suppress(OSError, ValueError, TypeError):  # absent or damaged: we can claim nothing
        listed = dict(json.loads((folder / MANIFEST).read_bytes()))
        return {
            name: checksum
            for name, checksum in listed.items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return {}


def _ours(folder: Path) -> set[str]:
    """The recorded files that nobody has since edited or replaced."""
    return {
        name
        for name, checksum in _recorded(folder).items()
        if (path := folder / name).is_file()
        and not path.is_symlink()
        and _checksum(path) == checksum
    }


def check_folder(folder: Path, force: bool, tables: Iterable[str] = ()) -> None:
    """Refuse, before any work is done, a folder that cannot or must not be written to.

    Args:
        folder: Where the results will go.
        force: Whether earlier results may be replaced.
        tables: Names, without `.csv`, of the tables that are sure to be written. Any other file
            in the way is found on saving, and the results then go to a spare folder.
    """
    figures = [name for name in _recorded(folder) if name.startswith(FIGURES)]
    check_names(folder, force, [PAGE, *(f"{name}.csv" for name in tables), *figures])


def check_names(folder: Path, force: bool, names: Iterable[str]) -> None:
    """Raise `InputError` unless files of these names may be written in `folder`."""
    paths = {name: folder / name for name in names}
    for place in {folder, *(path.parent for path in paths.values())}:
        existing = next(each for each in (place, *place.resolve().parents) if each.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file; results need a folder.")
        if not os.access(existing, os.W_OK):
            raise InputError(f"{existing} cannot be written to. Choose another folder with --out.")
    ours = _ours(folder)
    for name, path in paths.items():
        refuse_input(path)
        if os.path.lexists(path) and name not in ours:
            why = "was changed after we wrote it" if name in _recorded(folder) else "is not ours"
            raise InputError(
                f"{path} is in the way, and {why}, so even --force will not replace it. "
                "Move it, or choose another folder with --out."
            )
    if ours and not force:
        raise InputError(
            f"{folder} already holds results. "
            "Choose another folder with --out, or pass --force to replace them."
        )


def write_files(folder: Path, writers: Writers, replacing: bool = False) -> None:
    """Write and record files, each by calling its writer with a path.

    With `replacing`, our earlier files are deleted, but only once all the new ones are drafted.
    """
    record = _recorded(folder)
    with ExitStack() as drafts:
        written = {}
        for name, write in writers.items():
            draft = drafts.enter_context(written_whole(folder / name))
            write(draft)
            written[name] = _checksum(draft)
        earlier = [n for n in _ours(folder) if not is_input(folder / n)] if replacing else []
        for name in earlier:  # one that Excel holds must be found before the others are gone
            (folder / name).open("rb+").close()
        for name in earlier:
            (folder / name).unlink()
            del record[name]
        write_text(folder / MANIFEST, json.dumps(record | written, indent=0))
