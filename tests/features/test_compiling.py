import os
import subprocess
import sys

import pytest

from features.compiling import compiled

FILES = {
    "__init__.py": "",
    "units.py": "METRES = 100\n",
    "grid.py": "from loops.units import METRES\nSTRIDE = METRES + 1\n",
    "helpers.py": "from features.compiling import inlined\n@inlined\ndef twice(x):\n    return 2 * x\n",
    "unused.py": "OTHER = 1\n",
    "scan.py": (
        "from features.compiling import compiled\nfrom loops import grid\nfrom .helpers import twice\n"
        "@compiled\ndef scan(x):\n    return twice(x) + grid.STRIDE\n"
    ),
}
PROGRAM = "from loops.scan import scan; print(scan(5), 'cached' if scan.stats.cache_hits else 'compiled')"


def test_a_function_that_cannot_be_cached_is_still_compiled():
    double = compiled(eval("lambda x: 2 * x"))  # it has no file, so numba finds no folder for it
    assert double(21) == 42 and double.signatures


@pytest.mark.parametrize(
    ("edited", "old", "new", "expected"),
    [
        ("units.py", "100", "200", "211 compiled"),
        ("helpers.py", "2 * x", "3 * x", "116 compiled"),
        ("unused.py", "1", "2", "111 cached"),
    ],
)
def test_cached_code_is_used_until_a_file_that_it_draws_on_changes(tmp_path, edited, old, new, expected):
    def run():
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).strip()

    (package := tmp_path / "loops").mkdir()
    for name, text in FILES.items():
        (package / name).write_text(text)
    assert run() == "111 compiled"
    (package / edited).write_text(FILES[edited].replace(old, new))
    assert run() == expected
