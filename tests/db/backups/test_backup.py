import stat

import pytest
from sqlalchemy.exc import OperationalError

from common.errors import PricegroveError
from db.analysts.logins import add_login
from db.backups.backup import prune_backups, restore_backup, write_backup
from db.engine import open_engine
from pricegrove.workspace import Workspace
from tests.support.operations import PREDICTIONS, load, refresh_rent, rows, toml, value


@pytest.mark.slow
def test_a_restored_workspace_has_the_same_predictions_settings_and_logins(
    standalone, weekly_files, tmp_path
):
    old, new = standalone("old"), standalone("new")
    old.configure("# The operator's own words.\n" + toml(backup={"folder": str(tmp_path / "safe place")}))
    (tmp_path / "units.csv").write_text("lat,lon,sqft,bedrooms\n38.0,-121.0,800,2\n38.01,-121.01,500,1\n")
    with Workspace(old.home).session() as context:
        engine = context.engine
        load(engine, weekly_files[0])
        refresh_rent(engine)
        with engine.begin() as connection:
            login = add_login(connection, "ana", context.settings.access)
        ana = open_engine(engine.url.set(username=login.role, password=login.password))
        rows(ana, "create view sandbox.priced as select count(*) as n from analytics.rent_predictions")
        predictions = rows(engine, PREDICTIONS)
    with Workspace(old.home).database():
        old("snapshot", "first")
        priced = old("predict", "rent", tmp_path / "units.csv").stdout
        old("backup")
    (new.home / "pricegrove.toml").unlink()

    assert "revoked since the backup: ana" in new("restore", tmp_path / "safe place").stdout

    assert (new.home / "pricegrove.toml").read_text() == (old.home / "pricegrove.toml").read_text()
    with Workspace(new.home).database() as engine:
        assert len(predictions) > 1000 and rows(engine, PREDICTIONS) == predictions
        assert new("predict", "rent", tmp_path / "units.csv").stdout == priced
        ana = open_engine(engine.url.set(username=login.role, password=login.password))
        with pytest.raises(OperationalError):
            ana.connect()
        assert new("login", "open", "--all").stdout == "Opened ana.\n"
        assert value(ana, "select n from sandbox.priced") == len(predictions)
        assert value(ana, "select count(*) from snapshot_first.rent_predictions") == len(predictions)
        assert not value(ana, "select has_schema_privilege('core', 'usage')")
        assert (
            value(engine, "select viewowner from pg_views where viewname = 'priced'") == "pricegrove_analysts"
        )
        assert not value(engine, "select pg_has_role('pricegrove_sql', 'pricegrove_analysts', 'member')")
        assert load(engine, weekly_files[1]).batch_id == 2


def test_restore_refuses_to_overwrite_and_takes_no_damaged_file(published, new_database, tmp_path):
    path = write_backup(published, tmp_path, None, "manual")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(PricegroveError, match="already holds data"):
        restore_backup(published, path, None)
    whole = path.read_bytes()
    with new_database(migrated=False) as empty:
        for damaged in (whole[: len(whole) * 9 // 10], b"id,rent\n1,2\n", b""):
            path.write_bytes(damaged)
            with pytest.raises(PricegroveError):
                restore_backup(empty, path, None)
            assert value(empty, "select to_regnamespace('core')") is None


def test_only_old_scheduled_backups_are_pruned(tmp_path):
    labels = ["manual", "scheduled", "before-upgrade", "scheduled", "scheduled"]
    paths = [
        tmp_path / f"pricegrove-2026010{day}T070000.0Z-{label}.dump" for day, label in enumerate(labels, 1)
    ]
    for path in paths:
        path.touch()
    assert prune_backups(tmp_path, "scheduled", keep=2) == [paths[1]]
    assert sorted(tmp_path.iterdir()) == [paths[0], *paths[2:]]
