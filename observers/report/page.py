"""A report's parts, and writing them to a folder."""

import os
import platform
import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from motionsim import InputError
from motionsim._support.csv_files import write_csv
from motionsim._support.files import write_text, written_whole
from motionsim.parallel import report_progress

FIGURES = "report_figures"
_TABLE_NAMES = (
    "fits parameters comparison conditions switching sweep recovery confusion "
    "paper_comparison paper_analyses prior_widths slopes halves attraction learning chan "
    "chan_switching"
)
_ROWS_SHOWN = 300
_LIBRARIES = ("motionsim", "numpy", "scipy", "numba", "pandas", "h5py", "matplotlib")


@dataclass(frozen=True)
class Panel:
    name: str
    draw: Callable[..., Any]
    """Called with `ax`."""
    rows: int = 0
    """Labelled rows, which make it taller and give it a line of the page to itself."""


@dataclass
class Section:
    title: str
    text: str
    panels: list[Panel] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    animation: bytes | None = None


@dataclass
class Report:
    title: str
    findings: list[str]
    cautions: list[str]
    sections: list[Section]
    settings: dict[str, str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Written as CSV files."""
    command: str = "Made from Python."

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Returns the page's path. Tables come first, so that a failed figure loses no result."""
        folder = Path(folder)
        check_folder(folder, force)
        earlier = set(_results_in(folder))
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
        for stale in earlier - {folder / f"{name}.csv" for name in self.tables}:
            stale.unlink()

        panels = [panel for section in self.sections for panel in section.panels]
        images = {}
        for done, panel in enumerate(panels, 1):
            images[panel.name] = _draw(panel, folder / FIGURES)
            report_progress("Figures", done, len(panels))
        write_text(folder / "report.html", self._html(images))
        return folder / "report.html"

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


def _results_in(folder: Path) -> list[Path]:
    tables = (folder / f"{name}.csv" for name in _TABLE_NAMES.split())
    figures = (path for kind in ("svg", "pdf") for path in folder.glob(f"{FIGURES}/*.{kind}"))
    return [path for path in (folder / "report.html", *tables, *figures) if path.exists()]


def check_folder(folder: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a folder that cannot or must not be written to."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; results need a folder.")
    for path in {p.resolve() for p in inputs} & {p.resolve() for p in _results_in(folder)}:
        raise InputError(f"The results would replace your input {path}. Choose another --out.")
    existing = next(place for place in (folder, *folder.resolve().parents) if place.exists())
    if not os.access(existing, os.W_OK):
        raise InputError(f"{existing} cannot be written to. Choose another folder with --out.")
    if not force and (found := _results_in(folder)):
        raise InputError(
            f"{folder} already holds results ({found[0].name}). "
            "Choose another folder with --out, or pass --force to replace them."
        )


def _draw(panel: Panel, folder: Path) -> bytes:
    """Save the panel as SVG and PDF, and return the SVG."""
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
        image = BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None})
        figure.set_layout_engine(None)
        stem = re.sub(r"[^\w+.-]+", "_", panel.name).strip("_")[:100]
        with written_whole(folder / f"{stem}.pdf") as draft:
            figure.savefig(draft, metadata={"CreationDate": None})
    write_text(folder / f"{stem}.svg", image.getvalue().decode())
    return image.getvalue()


def cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value + 0:.3g}"
    return str(value)
