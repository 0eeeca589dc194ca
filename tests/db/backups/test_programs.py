import pytest

from common.errors import PricegroveError
from db.backups import programs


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


@pytest.fixture
def clients(bare_machine, monkeypatch, tmp_path):
    """A machine with the client programs of 14, 16 and 18, whose first download fails."""
    folders = [tmp_path / str(major) for major in (18, 14, 16)]
    for folder in folders:
        folder.mkdir()
        for name in ("pg_dump", "pg_restore"):
            (folder / name).write_text(f"#!/bin/sh\necho '{name} (PostgreSQL) {folder.name}.2'\n")
            (folder / name).chmod(0o755)
    monkeypatch.setattr(programs, "_machine_folders", lambda: folders)
    return tmp_path


def test_the_dump_program_is_of_the_server_s_version_whatever_folder_is_set(clients):
    assert programs.client_program("pg_dump", 16, clients / "18") == clients / "16" / "pg_dump"


def test_a_newer_dump_program_serves_only_while_the_right_one_cannot_be_installed(clients, caplog):
    assert programs.client_program("pg_dump", 15) == clients / "16" / "pg_dump"
    assert "Using pg_dump of PostgreSQL 16" in caplog.text
    assert programs.client_program("pg_dump", 15) == clients / "pricegrove/postgresql-15/bin/pg_dump"


def test_a_restore_program_between_the_file_s_version_and_the_server_s_needs_no_install(
    clients, bare_machine
):
    assert programs.client_program("pg_restore", 15, up_to=17) == clients / "16" / "pg_restore"
    assert bare_machine == []
