"""Files as tables of text, in which every cell knows the place that it came from."""

from collections.abc import Collection, Iterator
from pathlib import Path
from warnings import catch_warnings

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.tables.cells import Column, Sheet
from motionsim.tables.headers import likeness
from motionsim.tables.structures import read_json, read_matlab
from motionsim.tables.text import read_delimited, stream_delimited
from motionsim.tables.workbooks import read_workbook

__all__ = ["Column", "Sheet", "read_sheets"]

_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    ".mat": read_matlab,
}
_FOREIGN = {
    (".rda", ".rdata", ".rds"): "an R data file. In R, save the data frame with write.csv",
    (".edat", ".edat2", ".edat3", ".emrg", ".emrg2", ".emrg3"): (
        "an E-Prime data file. In E-DataAid, export it as tab-delimited text"
    ),
    (".psydat",): "PsychoPy's pickled record of a run. Use the .csv that it wrote beside it",
    (".sav", ".dta", ".sas7bdat", ".jasp", ".omv", ".numbers"): (
        "in a statistics program's own format. Export it from that program as CSV"
    ),
    (".pkl", ".pickle", ".parquet", ".feather"): (
        "a stored DataFrame. Load it with pandas, and pass it to read_trials or save it with to_csv"
    ),
    (".zip", ".tar", ".7z"): "an archive. Unpack it, and pass the files inside",
}


def read_sheets(
    path: Path, wanted: Collection[str], in_parts: bool = False, hidden: bool = False
) -> Iterator[Sheet]:
    """The tables in delimited text, a workbook, JSON or a MATLAB file.

    Args:
        path: The file. Its suffix says what it is; anything unknown is text.
        wanted: Names that the header may hold, spelt as by `cells.plain`.
        in_parts: Whether text may be of any length, and a long table come in parts.
        hidden: Whether to include the sheets that a workbook hides.

    Returns:
        At least one table; first the one that has the most `wanted` names.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for suffixes, description in _FOREIGN.items():
        if suffix in suffixes:
            raise InputError(f"{path} is {description}.")
    read = _READERS.get(suffix)
    try:
        if in_parts and not read:
            limits.DOT_BYTES.check(path.stat().st_size)
            yield from stream_delimited(path, wanted)
            return
        limits.TABLE_BYTES.check(path.stat().st_size)
        with catch_warnings(action="ignore"):  # about styles, and objects only MATLAB can read
            sheets = list(read(path, wanted)) if read else [read_delimited(path, wanted)]
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # each library fails in many ways on a foreign or cut-off file
        problem = str(error).strip().rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read, and may be damaged or misnamed: {problem}."
        ) from None
    sheets = [sheet for sheet in sheets if hidden or not sheet.hidden]
    if not sheets:
        hint = " Save a MATLAB table with writetable or table2struct." if suffix == ".mat" else ""
        raise InputError(f"{path} is empty, or holds no table.{hint}")
    yield from sorted(sheets, key=lambda sheet: -likeness(sheet.titles, wanted))
