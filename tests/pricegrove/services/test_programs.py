import pytest

from common.errors import PricegroveError
from db import programs


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """No PostgreSQL anywhere, an empty cache, and a stand-in for the download. Returns what was asked for."""
    asked = []

    async def install(major, prefix, downloads):
        asked.append(major)
        (prefix / "bin").mkdir(parents=True, exist_ok=True)
        if len(asked) == 1:
            raise RuntimeError("connection reset\nwhile fetching")

    monkeypatch.setattr(programs, "_machine_folders", list)
    monkeypatch.setattr(programs, "_install", install)
    for cache in ("site_cache_path", "user_cache_path"):
        monkeypatch.setattr(programs, cache, lambda name: tmp_path / name)
    return asked


def test_an_interrupted_install_is_redone_and_a_whole_one_is_reused(bare_machine, tmp_path):
    with pytest.raises(PricegroveError, match=r"conda-forge \(connection reset\).*PRICEGROVE_DATABASE_URL"):
        programs.server_programs(16)
    folder = programs.server_programs(16)
    assert folder == tmp_path / "pricegrove" / "postgresql-16" / "bin"
    assert programs.client_program("pg_dump", 16) == folder / "pg_dump"
    assert bare_machine == [16, 16]


def test_a_dump_program_is_never_older_than_the_server(monkeypatch, tmp_path):
    for major in (18, 14, 16):
        (folder := tmp_path / str(major)).mkdir()
        (folder / "pg_dump").write_text(f"#!/bin/sh\necho 'pg_dump (PostgreSQL) {major}.2'\n")
        (folder / "pg_dump").chmod(0o755)
    monkeypatch.setattr(programs, "_machine_folders", tmp_path.iterdir)
    assert programs.client_program("pg_dump", 15) == tmp_path / "16" / "pg_dump"
