"""Register the jobs with Prefect, and ask for a refresh when new data has settled."""

import logging
from pkgutil import resolve_name
from typing import Any

from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.markets.declaration import Declaration
from db.engine import execute, lock
from db.marks import read_mark, set_mark
from db.runs import live_runs
from flows.context import Context
from flows.jobs import REFRESH_ENTRYPOINT, Job, all_jobs, collection_jobs, refresh_job
from flows.operations_settings import DEFAULT_POOL
from flows.recovery import find_runs, workspace_tag
from flows.settings import Settings

log = logging.getLogger(__name__)

# Without a command of its own the worker starts two more processes a run, to fetch code that is installed.
RUN_COMMAND = "python -P -m prefect.engine"


def register(context: Context) -> None:
    """Create the work pool and the deployments, or bring them in line with the settings."""
    settings = context.settings
    with context.engine.begin() as connection, get_client(sync_client=True) as client:
        lock(connection, "deployments")
        tag = workspace_tag(connection)
        template = ProcessWorker.get_default_base_job_template()
        try:
            pool = WorkPoolCreate(
                name=settings.services.work_pool, type="process", base_job_template=template
            )
            client.create_work_pool(pool)
        except ObjectAlreadyExists:
            log.debug("The work pool exists")
        for job in all_jobs(settings):
            _deploy(client, job, settings, tag)
        _retire_removed_markets(client, settings, tag)


def deployment_name(job: Job, settings: Settings) -> str:
    pool = settings.services.work_pool
    return job.name if pool == DEFAULT_POOL else f"{job.name} ({pool})"


def full_name(job: Job, settings: Settings) -> str:
    """As `prefect deployment run` takes it."""
    return f"{_flow(job).name}/{deployment_name(job, settings)}"


def refresh_on_new_data(context: Context) -> None:
    """Start a market's refresh once its data has changed and then lain still, whoever loaded it."""
    schedules = context.settings.schedules
    if not schedules.refresh_on_new_data:
        return
    with context.engine.begin() as connection:
        lock(connection, "deployments")
        collecting = {job.name for job in collection_jobs(context.settings)} & {
            run.job for run in live_runs(connection)
        }
        for market, declaration in context.settings.declarations.items():
            data = _data_version(connection, declaration)
            seen, asked = (read_mark(connection, f"{market} data {what}") for what in ("seen", "refreshed"))
            if data is None or (asked and asked.value == data):
                continue
            if seen is None or seen.value != data:
                set_mark(connection, f"{market} data seen", data)
            elif (
                seen.age.total_seconds() >= schedules.settle_seconds
                and not collecting
                and _start(refresh_job(declaration), context.settings)
            ):
                set_mark(connection, f"{market} data refreshed", data)


def _flow(job: Job) -> Flow:
    return resolve_name(job.entrypoint)


def _deploy(client: SyncPrefectClient, job: Job, settings: Settings, tag: str) -> None:
    flow, name = _flow(job), full_name(job, settings)
    try:
        existing = client.read_deployment_by_name(name)
    except ObjectNotFound:
        existing = None
    if existing and any(other.startswith("workspace-") and other != tag for other in existing.tags):
        raise PricegroveError(
            f"the deployment {name!r} belongs to another workspace on this Prefect server; "
            "give this one its own services.work_pool, or delete that deployment"
        )
    schedules = [CronSchedule(cron=job.cron, timezone=settings.schedules.timezone)] if job.cron else []
    wanted: dict[str, Any] = {
        "entrypoint": job.entrypoint,
        "description": flow.description,
        "parameters": job.parameters,
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
        "tags": [tag],
        "work_pool_name": settings.services.work_pool,
        "job_variables": {"command": RUN_COMMAND},
    }
    # Saving a deployment again would drop the runs it has missed, and switch a paused schedule back on.
    if (
        existing
        and all(getattr(existing, key) == value for key, value in wanted.items())
        and [entry.schedule for entry in existing.schedules] == schedules
    ):
        return
    client.create_deployment(
        flow_id=client.create_flow_from_name(flow.name),
        name=deployment_name(job, settings),
        schedules=[DeploymentScheduleCreate(schedule=schedule) for schedule in schedules],
        **wanted,
    )


def _retire_removed_markets(client: SyncPrefectClient, settings: Settings, tag: str) -> None:
    ours = DeploymentFilter.model_validate({"tags": {"all_": [tag]}})
    for deployment in client.read_deployments(deployment_filter=ours):
        is_refresh = deployment.entrypoint == REFRESH_ENTRYPOINT
        if is_refresh and deployment.parameters.get("market") not in settings.declarations:
            log.info("Removing the deployment %r: its market is no longer declared.", deployment.name)
            client.delete_deployment(deployment.id)


def _data_version(connection: Connection, market: Declaration) -> str | None:
    """Changes with anything that the market's prices rest on. None while it has no observations."""
    return execute(
        connection,
        f"""select (select max(revision) from core.{market.observations} where market = :market)
                   || '/' || count(*) || '/' || coalesce(max(batch_id), 0)
            from core.batches
            where status = 'loaded' and rows_loaded + rows_changed > 0 and kind not in ('listings', 'trades')
              and (kind = 'indicators' or :uses_geography)""",
        market=market.name,
        uses_geography=market.uses_geography,
    ).scalar()


def _start(job: Job, settings: Settings) -> bool:
    """False if an operator has paused the deployment. A run that is still waiting will see the data too."""
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(full_name(job, settings))
        if deployment.paused or any(not entry.active for entry in deployment.schedules):
            return False
        waiting = find_runs(
            client,
            deployment_id={"any_": [deployment.id]},
            state={"type": {"any_": ["SCHEDULED"]}},
            tags={"all_": ["new data"]},
        )
        if next(waiting, None) is None:
            log.info("New data: starting the %s", job.name)
            client.create_flow_run_from_deployment(deployment.id, tags=["new data"])
    return True
