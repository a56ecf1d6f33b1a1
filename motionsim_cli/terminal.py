"""Printed results, and the cluster that a command works on."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from observers.report.page import Report


def say(text: object = "", error: bool = False) -> None:
    """Print, without passing on any terminal control codes in a user's labels."""
    print(
        re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text)), file=sys.stderr if error else None
    )


def show(table: "pd.DataFrame") -> None:
    say(table.to_string(index=False, max_rows=60, na_rep=""))


@contextmanager
def working(scheduler: str | None = None) -> Iterator[None]:
    """Use the cluster if there is one, and leave no progress bar in the way of an error."""
    from motionsim._support.progress import close_bar
    from motionsim.parallel import cluster, dismiss_workers

    try:
        with cluster(scheduler) if scheduler else nullcontext():
            yield
        dismiss_workers()
    finally:
        close_bar()


def publish(report: "Report", folder: Path, force: bool, table: "pd.DataFrame") -> None:
    """Save a report, and print `table` and the findings."""
    from motionsim._support.csv_files import defused
    from observers.report.page import NotSavedError

    report.command = shlex.join(["motionsim", *sys.argv[1:]])
    try:
        with working():
            page = report.save(folder, force)
    except NotSavedError as error:
        for name, unsaved in report.tables.items():
            say(f"{name}.csv\n{defused(unsaved).to_csv(index=False, lineterminator=chr(10))}")
        raise NotSavedError(f"{error} Their tables are printed above.") from None
    show(table)
    say()
    for line in [*report.findings, *(f"Note: {caution}" for caution in report.cautions)]:
        say(fill(line, 100, break_on_hyphens=False))
    say(f"\nReport: {page}")
