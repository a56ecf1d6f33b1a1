"""A report's parts, and writing them to a folder."""

import platform
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

import pandas as pd

from motionsim import InputError
from motionsim._support.csv_files import write_csv
from motionsim.parallel import report_progress
from observers.report.drawing import FORMATS, Panel, images_of
from observers.report.folder import PAGE, check_names, write_files

_ROWS_SHOWN = 300
_LIBRARIES = ("motionsim", "numpy", "scipy", "numba", "pandas", "h5py", "matplotlib")


class NotSavedError(InputError):
    """No folder would take the results, which now exist only in memory."""


@dataclass
class Section:
    """A heading of a report, with the text, figures and tables under it."""

    title: str
    text: str
    panels: list[Panel] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    animation: bytes | None = None


@dataclass
class Report:
    """Everything that is written to a folder of results."""

    title: str
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Written as CSV files."""
    command: str = "Made from Python."
    failure: Exception | None = None
    """What stopped it from being built, which `save` raises once the tables are safe."""

    @contextmanager
    def building(self) -> Iterator[None]:
        """Put off any error until `save`, so that the tables added so far are not lost."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write the tables, the figures and `report.html`.

        Args:
            folder: Where to write. It is made if need be.
            force: Replace the files that an earlier run wrote there, unless they have since been
                edited. No other file is ever replaced.

        Returns:
            The path of `report.html`.

        Raises:
            InputError: If anything cannot be written. The tables are then kept in a spare
                folder if need be, and the message says where they are.
        """
        folder = Path(folder)
        figures = [panel.file(suffix) for panel in self._panels for suffix in FORMATS]
        names = [*(f"{name}.csv" for name in self.tables), *figures, PAGE]
        try:
            check_names(folder, force, names)
            self._write_tables(folder)
        except (InputError, OSError) as error:
            raise self._rescue(folder, error) from error
        try:
            self._write_page(folder)
        except Exception as error:
            raise InputError(
                f"The report could not be finished ({type(error).__name__}: {error}). "
                f"The tables of results are saved in {folder}."
            ) from error
        return folder / PAGE

    @property
    def _panels(self) -> list[Panel]:
        return [panel for section in self.sections for panel in section.panels]

    def _write_tables(self, folder: Path) -> None:
        writers = {f"{name}.csv": partial(write_csv, table) for name, table in self.tables.items()}
        write_files(folder, writers, replacing=True)

    def _write_page(self, folder: Path) -> None:
        if self.failure:
            raise self.failure
        contents: dict[str, bytes] = {}
        images = {}
        for done, panel in enumerate(self._panels, 1):
            images[panel.name] = drawn = images_of(panel)
            contents |= {panel.file(suffix): drawn[suffix] for suffix in FORMATS}
            report_progress("Figures", done, len(self._panels))
        for name, data in (contents | {PAGE: self._html(images).encode()}).items():
            write_files(folder, {name: partial(Path.write_bytes, data=data)})

    def _rescue(self, folder: Path, error: Exception) -> Exception:
        """Save beside `folder`, else with the temporary files. Returns the error that says so."""
        if not self.tables:
            return InputError(str(error))
        problem = str(error).rstrip(".")
        for parent in (folder.parent, None):
            spare = None
            try:
                spare = Path(mkdtemp(prefix=f"{folder.resolve().name}-rescued-", dir=parent))
                self._write_tables(spare)
            except OSError:
                if spare:
                    rmtree(spare, ignore_errors=True)
                continue
            with suppress(Exception):  # the tables are what took the time
                self._write_page(spare)
            return InputError(f"{problem}. The new results are saved in {spare} instead.")
        return NotSavedError(f"{problem}. No spare folder could take the results either.")

    def _html(self, images: dict[str, dict[str, bytes]]) -> str:
        from jinja2 import Environment

        environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"base64": lambda data: b64encode(data).decode(), "cell": cell_text}
        template = environment.from_string(
            (files(__package__) / "report.html.j2").read_text("utf-8")
        )
        versions = {name: version(name) for name in _LIBRARIES} | {
            "Python": platform.python_version()
        }
        return template.render(report=self, images=images, versions=versions, most=_ROWS_SHOWN)


def cell_text(value: Any) -> str:
    """A table's cell as the page shows it."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value + 0:.3g}"
    return str(value)
