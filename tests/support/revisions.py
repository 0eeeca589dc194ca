"""Databases as an earlier release left them."""

from alembic import command
from alembic.config import Config

from db.schema.migrate import MIGRATIONS


def migrate_to(connection, revision):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, revision)
