"""What a test's own flows left on the Prefect server that all tests share. Call these inside `run_flows`."""

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.client.schemas.sorting import ArtifactSort, FlowRunSort
from prefect.context import TagsContext
from prefect.logging.handlers import APILogWorker

from operations.settings import Settings


def _ours():
    return FlowRunFilter.model_validate({"tags": {"all_": sorted(TagsContext.get().current_tags)}})


def own_runs():
    """Oldest first."""
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(flow_run_filter=_ours(), sort=FlowRunSort.START_TIME_ASC)


def own_artifacts():
    """The latest Markdown of each key."""
    with get_client(sync_client=True) as client:
        found = client.read_artifacts(flow_run_filter=_ours(), sort=ArtifactSort.CREATED_DESC)
    return {artifact.key: artifact.data for artifact in reversed(found)}


def log_of(run):
    APILogWorker.drain_all(timeout=60)
    with get_client(sync_client=True) as client:
        logs = client.read_logs(LogFilter.model_validate({"flow_run_id": {"any_": [run.id]}}))
    return "\n".join(line.message for line in logs)


def with_own_pool(engine, **tables):
    """Settings under which deployments and the status page have names that no other test uses."""
    return Settings(offline=True, services={"work_pool": engine.url.database.replace("_", "-")}, **tables)
