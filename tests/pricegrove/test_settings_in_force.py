from datetime import timedelta
from uuid import uuid4

from db.engine import execute
from db.journal.marks import set_mark
from operations.context import DATABASE_URL_VARIABLE, stored_settings
from operations.health import PULSE, overdue
from operations.settings import Settings
from pricegrove.workspace import Workspace


def test_another_folder_cannot_replace_the_settings_of_a_running_scheduler(
    engine, database_url, tmp_path, monkeypatch
):
    monkeypatch.setenv(DATABASE_URL_VARIABLE, database_url)

    def days_in_force_after_opening(name, days):
        (tmp_path / name).mkdir()
        (tmp_path / name / "pricegrove.toml").write_text(f"[retention]\nmodel_days = {days}\n")
        Workspace(tmp_path / name).prepare(engine)
        with engine.connect() as connection:
            return stored_settings(connection).retention.model_days

    assert days_in_force_after_opening("old", 100) == 100
    assert days_in_force_after_opening("live", 900) == 900
    with engine.begin() as connection:
        set_mark(connection, PULSE)
    assert days_in_force_after_opening("stray", 1) == 900


def test_a_run_that_never_ends_is_an_incident(engine):
    with engine.begin() as connection:
        for job, hours in (("inbox", 13), ("scrape", 1)):
            execute(
                connection,
                """insert into core.runs (flow_run_id, flow, name, job, started_at)
                   values (:id, :job, :job, :job, now() - :age)""",
                id=uuid4(),
                job=job,
                age=timedelta(hours=hours),
            )
        assert [late.key for late in overdue(connection, Settings(offline=True))] == ["inbox run overdue"]
