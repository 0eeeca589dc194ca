"""Bring a database to this program's schema."""

from pathlib import Path

from sqlalchemy import Engine

from db.analytics import create_views
from db.engine import lock


def upgrade(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with engine.begin() as connection:
        lock(connection, "migration")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        create_views(connection)
