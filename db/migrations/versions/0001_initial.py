"""Create the tables, one script an area."""

from pathlib import Path

from alembic import op

from db.engine import run_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    for script in sorted((Path(__file__).parents[1] / "initial").glob("*.sql")):
        run_script(op.get_bind(), script.read_text(encoding="utf-8"))
