"""What `up` prints: where the UI and the database are, and how to get in."""

import os

from sqlalchemy import Engine

from db.access import analyst_url
from pricegrove.services.listening import CERTIFICATE, public_host
from pricegrove.workspace import Workspace


def describe_addresses(workspace: Workspace, engine: Engine, status_page: str | None, passwords: bool) -> str:
    """`status_page` is its path within the UI, or None if no UI is served."""
    lines = {}
    if status_page and workspace.owns_prefect:
        server = workspace.prefect_server()
        lines["Prefect UI"] = server.address
        hint = f"operator:PASSWORD, with the password in {workspace.state.path / 'prefect.password'}"
        lines["UI login"] = server.login if passwords else hint
    elif status_page:
        lines["Prefect UI"] = os.environ["PREFECT_API_URL"].rstrip("/").removesuffix("/api")
    if status_page:
        lines["Status"] = lines["Prefect UI"] + status_page
    with engine.connect() as connection:
        analysts = analyst_url(connection)
    if analysts is None:
        lines["Analysts"] = "no login yet; `pricegrove login setup` prints what an administrator must run"
    else:
        lines["Analysts"] = analysts.set(drivername="postgresql").render_as_string(
            hide_password=not passwords
        )
    access = workspace.settings.access
    if workspace.owns_database and access.listen_address:
        lines["Remote logins"] = f"host {public_host(access)}, port {engine.url.port}, TLS only"
        lines["Certificate"] = str(workspace.cluster.folder / CERTIFICATE)
    return "\n".join(f"{label + ':':<15}{value}" for label, value in lines.items())
