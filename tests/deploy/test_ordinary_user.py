"""A refresh by an ordinary user from a read-only installation, in the unit's and the image's environments."""

import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import click
import pytest

from tests.support.operations import toml

PROJECT = Path(__file__).parents[2]
UNIT = dict(re.findall(r"^Environment=(\w+)=(.+)", (PROJECT / "deploy/pricegrove.service").read_text(), re.M))
IMAGE = dict(re.findall(r"^(?:ENV| ) +([A-Z_]+)=(\S+)", (PROJECT / "deploy/Dockerfile").read_text(), re.M))
# Their variables, the user's home, the workspace, and any other folder that the user owns.
ARRANGEMENTS = {
    "unit": (UNIT, "/var/lib/pricegrove", "/var/lib/pricegrove", ["/var/cache/pricegrove"]),
    "image": (IMAGE, "/home/pricegrove", "/workspace", ["/home/pricegrove"]),
    "no cache": ({}, "/nonexistent", "/workspace", []),
}
USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


def within_reach(folder, copy, *left_out):
    """The folder, or a copy of it where it lies in a closed one such as root's home."""
    if not AS_USER or all(part.stat().st_mode & stat.S_IXOTH for part in (folder, *folder.parents)):
        return folder
    return shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns(*left_out))


def read_only(root):
    for folder, _, _ in os.walk(root):
        os.chmod(folder, 0o555)


@pytest.fixture(scope="module")
def installation():
    """The interpreter, and the variables with which it runs a copy of the program."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
        for package in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(PROJECT / package, root / "program" / package, ignore=ignored)
        python = within_reach(Path(sys.base_prefix), root / "python", "site-packages", "test", "*.a")
        libraries = within_reach(Path(click.__file__).parents[1], root / "libraries")
        read_only(root)
        yield (
            python / "bin" / "python{}.{}".format(*sys.version_info),
            {"PYTHONPATH": f"{root / 'program'}:{libraries}", "LD_LIBRARY_PATH": str(python / "lib")},
        )


@pytest.mark.slow
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_a_refresh_works(installation, weekly_files, arrangement):
    variables, home, workspace, caches = ARRANGEMENTS[arrangement]
    python, paths = installation
    with tempfile.TemporaryDirectory() as root:
        owned = [Path(root + folder) for folder in (workspace, *caches)]
        for folder in (*owned, Path(root, "var/cache")):
            folder.mkdir(parents=True, exist_ok=True)
        (owned[0] / "pricegrove.toml").write_text(toml())
        shutil.copy(weekly_files[0], owned[0] / "listings.csv")
        read_only(root)
        for folder in owned:
            os.chown(folder, USER.pw_uid, USER.pw_gid)
            folder.chmod(0o755)
        environment = paths | {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": root + home}
        environment |= {name: re.sub("^/", f"{root}/", given) for name, given in variables.items()}
        for arguments in (["import", "listings", "listings.csv"], ["refresh", "rent"]):
            command = [python, "-P", "-m", "pricegrove", *arguments]
            done = subprocess.run(
                command, cwd=owned[0], env=environment, capture_output=True, text=True, **AS_USER
            )
            assert done.returncode == 0, done.stderr
        assert "Decision: promoted" in done.stdout
        assert all(any(cache.rglob("*.nbi")) for cache in owned[1:]), "compiled code is kept"
        assert any(Path(root).rglob("prefect-ui-*/**/index.html")), "the UI has its files"
