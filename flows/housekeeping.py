"""The daily chores: a backup and its proof, retention, and a report of sources and incidents."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from prefect import get_client

from common.errors import PricegroveError
from db.analysts.answering import expire_client_requests
from db.backups.backup import prune_backups
from db.backups.trial_database import drop_abandoned_trial
from db.journal.runs import workspace_tag
from db.retention import expire_checks, expire_payloads, expire_run_records
from flows.artifacts.publishing import publish_markdown
from flows.runtime import conclude, operation, step
from flows.server.recovery import end_dead_runs, find_runs
from operations.backups import back_up, backup_to_verify, verify_backup
from operations.context import Context, current
from operations.health import open_incidents, review_health, source_freshness
from operations.markdown import markdown_table
from operations.webhook import send_test


@operation("housekeeping", "housekeeping")
def housekeeping() -> None:
    """Back up, remove what has outlived its retention, and report on sources and incidents."""
    context = current()
    done: dict[str, str] = {}
    # The backup and the report run even if retention fails. Retention comes first: on a full disk it is
    # what lets the backup succeed again.
    with ExitStack() as afterwards:
        afterwards.callback(step, "review sources and incidents", _report, context, done)
        afterwards.callback(lambda: done.update(step("verify the backup", _verify_if_due, context)))
        if context.settings.backup.scheduled:
            afterwards.callback(lambda: done.update(step("back up", _scheduled_backup, context)))
        step("close crashed runs", end_dead_runs, context.engine)
        done |= step("expire models and payloads", _expire_files, context)
        done |= step("expire run history", _expire_history, context)
    with context.engine.connect() as connection:
        incidents = open_incidents(connection)
    state = f"open incidents: {', '.join(incidents)}" if incidents else "no open incident"
    result = f"backed up, {state}" if "Backup" in done else state
    conclude(result, *(f"{what}: {outcome}" for what, outcome in done.items()), state.capitalize())


@operation("backup", "backup")
def backup() -> None:
    """Write a backup now. It is kept until somebody deletes it."""
    path = step("back up", back_up, current(), "manual")
    publish_markdown("backup", markdown_table(["Backup"], [[path]]), "Where the backup is")
    conclude(f"{path.stat().st_size / 1e6:,.1f} MB written", f"The backup is {path}")


@operation("test alert", "test alert")
def send_test_alert() -> None:
    """Send a test alert to the webhook, to see that alerts arrive."""
    conclude("sent", send_test(current().settings.simulated))


def _expire_files(context: Context) -> dict[str, str]:
    from features.geography.versions import drop_unused_geography
    from ingest.scrape.pages import expire_pages

    retention = context.settings.retention
    with context.engine.begin() as connection:
        count, size = expire_payloads(
            connection, list(context.settings.declarations), retention.model_days, retention.payload_days
        )
        pages = expire_pages(connection, context.settings.scrape.keep_pages_days)
        versions = drop_unused_geography(connection)
    return {
        "Model files and payloads removed": f"{count:,} ({size / 1e6:,.1f} MB)",
        "Pages removed": f"{pages:,}",
        "Unused geography removed": f"{versions:,}",
    }


def _expire_history(context: Context) -> dict[str, str]:
    days = context.settings.retention.run_days
    with context.engine.begin() as connection:
        expire_run_records(connection, days)
        expire_checks(connection, days)
        expire_client_requests(connection)
        tag = workspace_tag(connection)
    with get_client(sync_client=True) as client:
        old = list(
            find_runs(
                client,
                tags={"all_": [tag]},
                state={"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}},
                expected_start_time={"before_": datetime.now(UTC) - timedelta(days=days)},
            )
        )
        for run in old:
            client.delete_flow_run(run.id)
    return {"Old runs removed": f"{len(old):,}"}


def _scheduled_backup(context: Context) -> dict[str, str]:
    settings = context.settings.backup
    with context.engine.connect() as connection:
        label = f"{workspace_tag(connection)}-scheduled"  # workspaces may share a folder
    # Room is made first, so that a disk that holds only `keep` backups goes on taking new ones.
    removed = prune_backups(settings.folder, label, max(settings.keep - 1, 1))
    path = back_up(context, label)
    removed += prune_backups(settings.folder, label, settings.keep)
    return {
        "Backup": f"{path} ({path.stat().st_size / 1e6:,.1f} MB)",
        "Old backups removed": str(len(removed)),
    }


def _verify_if_due(context: Context) -> dict[str, str]:
    drop_abandoned_trial(context.engine)
    if (path := backup_to_verify(context)) is None:
        return {}
    try:
        return {"Proof of the backup": verify_backup(context, path)}
    except PricegroveError as error:  # it has an incident of its own, so the run does not fail too
        return {"Proof of the backup": str(error)}


def _report(context: Context, done: dict[str, str]) -> None:
    review_health(context)
    with context.engine.connect() as connection:
        incidents = open_incidents(connection)
        sources = source_freshness(connection, context.settings)
    freshness = [
        [
            s["source"],
            s["status"],
            s["last_success_at"] and f"{s['last_success_at']:%F %R %Z}",
            s["newest"],
            s["late"],
        ]
        for s in sources
    ]
    sections: dict[str, tuple[list[str], Sequence[Sequence[object]]]] = {
        "Open incidents": (["Incident", "Cause"], list(incidents.items())),
        "Source freshness": (["Source", "State", "Last success", "Newest period", "Overdue"], freshness),
        "Chores": (["What", "Result"], list(done.items())),
    }
    report = "\n".join(
        f"## {title}\n\n" + (markdown_table(header, rows) if rows else "None.\n")
        for title, (header, rows) in sections.items()
    )
    publish_markdown("housekeeping", report, f"Open incidents: {len(incidents)}")
