"""A small copy of the figures' font.

Each PDF embeds the part of a font that it uses, and cutting that from a font of thousands of
glyphs takes longer than drawing the figure.
"""

import atexit
from functools import cache
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

_COMMON = [*range(0x20, 0x100), *range(0x391, 0x3CA), *map(ord, "–’…−≤≥₀₁")]
_POSTSCRIPT_NAME = 6  # must differ from the whole font's, since a file may hold both


def families() -> list[str]:
    """Names for matplotlib's `font.family`: the small copy, then the usual fonts for the rest."""
    from matplotlib import font_manager, rcParams

    usual = font_manager.findfont(font_manager.FontProperties())
    return [_small_copy(str(usual)), *rcParams["font.family"]]


@cache
def _small_copy(path: str) -> str:
    """Register it with matplotlib, and give its family's name."""
    from fontTools import subset, ttLib
    from matplotlib.font_manager import FontEntry, fontManager

    name, folder = f"Figures-{Path(path).stem}", mkdtemp()
    atexit.register(rmtree, folder, ignore_errors=True)
    options = subset.Options(legacy_kern=True, notdef_outline=True, name_IDs=["*"])
    options.drop_tables += ["FFTM", "GPOS", "GSUB", "MATH"]
    with ttLib.TTFont(path, fontNumber=0, recalcTimestamp=False) as font:
        cutter = subset.Subsetter(options)
        cutter.populate(unicodes=_COMMON)
        cutter.subset(font)
        for record in font["name"].names:
            if record.nameID == _POSTSCRIPT_NAME:
                record.string = name
        font.save(copy := Path(folder, Path(path).name))
    fontManager.ttflist.append(FontEntry(fname=str(copy), name=name, size="scalable"))
    return name
