"""Every example in the manual runs, in order, in a folder for its page.

After a fence's language, `file=NAME` saves the block, `real-data` needs the published data, and
`not-run` marks what installs software, needs a cluster or takes minutes. The examples in api.md
are doctests, which test_api.py runs.
"""

import os
import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from motionsim import DotField, FilterBank
from motionsim_cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(code):
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    return [line[1:] for line in lines if line[:1] == ["motionsim"]]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page.name != "api.md"],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    shared = os.environ.get("MOTIONSIM_SHARED")
    for path in Path(shared).glob("data/*.csv") if shared else ():
        (tmp_path / path.name).symlink_to(path)
    for language, mark, code in blocks(page):
        if mark.startswith("file="):
            Path(mark.removeprefix("file=")).write_text(code, encoding="utf-8")
        elif mark == "not-run" or (mark == "real-data" and not shared):
            for arguments in commands(code):  # unknown options would still be refused
                assert app([*arguments, "--help"], standalone_mode=False) == 0
        elif language == "python":
            exec(code, {})
            pyplot.close("all")
        else:
            for arguments in commands(code):
                assert command(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert not [name for name in DotField.names() + FilterBank.names() if f"`{name}`" not in page]
