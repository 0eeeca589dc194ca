"""Alembic runs on the connection, and in the transaction, that db.migrate hands it."""

from alembic import context

connection = context.config.attributes["connection"]
connection.exec_driver_sql("create schema if not exists core")
context.configure(connection=connection, version_table_schema="core")
context.run_migrations()
