"""A report's figures, as images."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any, cast

from observers.report.folder import FIGURES
from observers.report.font import families

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
STACKED = "stacked"
"""Names the image of a row with its parts one above another, which a phone shows."""
ACROSS = 3
# Inches: a part of a row, and its axes within it. Fixed places spare a costly search for a layout.
_WIDTH, _HEIGHT = 4.0, 3.4
_LEFT, _BOTTOM = 0.75, 0.55
_AXES_WIDTH, _AXES_HEIGHT = 3.1, 2.35

Draw = Callable[..., Any]


@dataclass(frozen=True)
class Panel:
    """One figure of a report."""

    name: str
    draw: Draw | Sequence[Draw]
    """Called with `ax`. Several make a row, with one scale and one legend."""
    rows: int = 0
    """Labelled rows, which make it taller and wider."""

    @property
    def parts(self) -> int:
        """How many sets of axes lie side by side; 0 if it is not a row."""
        return 0 if callable(self.draw) else len(self.draw)

    def file(self, suffix: str) -> str:
        """Its path within the folder of results, for a format such as `svg`."""
        stem = re.sub(r"[^\w+.-]+", "_", self.name).strip("_")[:100]
        return f"{FIGURES}/{stem}.{suffix}"


def in_rows(name: str, draws: Sequence[Draw]) -> list[Panel]:
    """Figures of up to three parts each, numbered from 1."""
    starts = range(0, len(draws), ACROSS)
    return [Panel(f"{name} {n}", draws[at : at + ACROSS]) for n, at in enumerate(starts, 1)]


def images_of(panel: Panel) -> dict[str, bytes]:
    """The panel's image in each format, and for a row of several parts `STACKED` too."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    settings = {"font.family": families(), "font.size": 10, "pdf.fonttype": 42, "svg.hashsalt": ""}
    with rc_context(cast(Any, settings)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # labels may be in any script
        if not callable(panel.draw):
            return _row(Figure(), panel.draw)
        size = (6.0, 1.9 + 0.22 * panel.rows) if panel.rows else (4.2, 3.7)
        figure = Figure(size, layout="constrained")
        panel.draw(ax=figure.subplots())
        return {suffix: _image(figure, suffix) for suffix in FORMATS}


def _image(figure: "Figure", suffix: str) -> bytes:
    image = BytesIO()
    figure.savefig(image, format=suffix, metadata=FORMATS[suffix])
    figure.set_layout_engine(None)  # laid out once
    return image.getvalue()


def _row(figure: "Figure", draws: Sequence[Draw]) -> dict[str, bytes]:
    from motionsim._support import style

    axes, title = figure.subplots(1, len(draws), squeeze=False)[0], ""
    entries: dict[str, Any] = {}
    for draw, ax in zip(draws, axes, strict=True):
        draw(ax=ax)
        if legend := ax.get_legend():
            labels = (text.get_text() for text in legend.get_texts())
            entries |= dict(zip(labels, legend.legend_handles, strict=True))
            title = legend.get_title().get_text()
            legend.remove()
    ends = [end for ax in axes for end in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(ends), max(ends))
        ax.set_title(ax.get_title(), fontsize="medium", y=1)
        ax.xaxis.set_label_coords(0.5, -0.125)
        ax.yaxis.set_label_coords(-0.18, 0.5)
        ax.locator_params(axis="y", nbins=5)

    def arrange(across: int) -> None:
        down, columns = len(axes) // across, style.legend_columns(list(entries), across)
        legend_lines = -(-len(entries) // columns) + (1 if title else 0)
        foot = 0.19 * legend_lines + (0.15 if entries else 0)
        width, height = _WIDTH * across, _HEIGHT * down + foot
        figure.set_size_inches(width, height)
        for at, ax in enumerate(axes):
            left = _WIDTH * (at % across) + _LEFT
            bottom = foot + _HEIGHT * (down - 1 - at // across) + _BOTTOM
            ax.set_position(
                (left / width, bottom / height, _AXES_WIDTH / width, _AXES_HEIGHT / height)
            )
            ax.yaxis.label.set_visible(at % across == 0)
        figure.legends.clear()
        if entries:
            options: dict[str, Any] = style.LEGEND | {"title": title or None, "ncols": columns}
            figure.legend(list(entries.values()), list(entries), loc="lower center", **options)

    arrange(len(axes))
    images = {suffix: _image(figure, suffix) for suffix in FORMATS}
    if len(axes) > 1:
        arrange(1)
        images[STACKED] = _image(figure, "svg")
    return images
