import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from pricegrove.commands.init import init

PAGE = Path(__file__).parents[2] / "docs" / "walk-through.md"


def blocks(language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.slow
def test_the_commands_run_as_written_and_print_what_the_page_shows(tmp_path):
    program = f'pricegrove() {{ {shlex.quote(sys.executable)} -P -m pricegrove "$@"; }}\n'
    outside = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PRICEGROVE_", "PREFECT_API"))
    }
    command = ["bash", "-e", "-c", program + "".join(blocks("sh"))]
    ran = subprocess.run(command, cwd=tmp_path, env=outside, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert [shown for shown in blocks("text") if shown not in ran.stdout] == []
    report = (tmp_path / "practice" / "report.html").read_text(encoding="utf-8")
    assert "Simulated data." in report and "Old Town" in report
    assert openpyxl.load_workbook(tmp_path / "practice" / "figures.xlsx").active.max_row > 1


def test_the_example_is_refused_in_a_folder_that_has_files(tmp_path, monkeypatch):
    (tmp_path / "listings.csv").write_text("mine")
    monkeypatch.setenv("PRICEGROVE_HOME", str(tmp_path))
    assert "is not empty" in str(CliRunner().invoke(init, ["--example"]).exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
