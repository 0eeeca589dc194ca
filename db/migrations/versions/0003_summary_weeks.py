"""Summaries read again only the weeks that changed."""

from pathlib import Path

from alembic import op

from db.engine import run_script

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    script = Path(__file__).parents[1] / revision / "summary_weeks.sql"
    run_script(op.get_bind(), script.read_text(encoding="utf-8"))
