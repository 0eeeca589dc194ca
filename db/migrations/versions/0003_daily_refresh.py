"""A day's refresh reads little beyond that day's rows."""

from pathlib import Path

from alembic import op

from db.engine import run_script

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    script = Path(__file__).parents[1] / revision / "daily_refresh.sql"
    run_script(op.get_bind(), script.read_text(encoding="utf-8"))
