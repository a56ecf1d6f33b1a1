"""A report's parts, and writing them to a folder."""

import platform
import re
import warnings
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

import pandas as pd

from motionsim import InputError
from motionsim._support.csv_files import write_csv
from motionsim.parallel import report_progress
from observers.report.folder import FIGURES, PAGE, check_names, make_way, write_files

_FORMATS = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_ROWS_SHOWN = 300
_LIBRARIES = ("motionsim", "numpy", "scipy", "numba", "pandas", "h5py", "matplotlib")


class NotSavedError(InputError):
    """No folder would take the results, which now exist only in memory."""


@dataclass(frozen=True)
class Panel:
    """One figure of a report."""

    name: str
    draw: Callable[..., Any]
    """Called with `ax`."""
    rows: int = 0
    """Labelled rows, which make it taller and give it a line of the page to itself."""

    def file(self, suffix: str) -> str:
        """Its path within the folder of results."""
        stem = re.sub(r"[^\w+.-]+", "_", self.name).strip("_")[:100]
        return f"{FIGURES}/{stem}.{suffix}"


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
    findings: list[str]
    cautions: list[str]
    sections: list[Section]
    settings: dict[str, str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Written as CSV files."""
    command: str = "Made from Python."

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
        figures = [panel.file(suffix) for panel in self._panels for suffix in _FORMATS]
        names = [*(f"{name}.csv" for name in self.tables), *figures, PAGE]
        try:
            check_names(folder, force, names)
            if kept := make_way(folder, names):
                self.cautions.append(f"Earlier files of the same names were moved to {kept}.")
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
        contents: dict[str, bytes] = {}
        images = {}
        for done, panel in enumerate(self._panels, 1):
            drawn = _draw(panel)
            images[panel.name] = drawn["svg"]
            contents |= {panel.file(suffix): drawn[suffix] for suffix in _FORMATS}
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

    def _html(self, images: dict[str, bytes]) -> str:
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


def _draw(panel: Panel) -> dict[str, bytes]:
    """The panel's image in each format."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    size = (6.0, 1.9 + 0.22 * panel.rows) if panel.rows else (4.2, 3.7)
    with (
        rc_context({"font.size": 10, "pdf.fonttype": 42, "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # labels may be in any script
        figure = Figure(size, layout="constrained")
        panel.draw(ax=figure.subplots())
        images = {}
        for suffix, undated in _FORMATS.items():
            image = BytesIO()
            figure.savefig(image, format=suffix, metadata=undated)
            figure.set_layout_engine(None)  # laid out once
            images[suffix] = image.getvalue()
    return images


def cell_text(value: Any) -> str:
    """A table's cell as the page shows it."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value + 0:.3g}"
    return str(value)
