"""Declared markets, the standing of rows, and listings with attributes: one script an area."""

from pathlib import Path
from runpy import run_path

from alembic import op

from db.engine import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for script in sorted((Path(__file__).parents[1] / revision).glob("[0-9]*")):
        if script.suffix == ".py":
            run_path(str(script))["upgrade"](op.get_bind())
        else:
            run_script(op.get_bind(), script.read_text(encoding="utf-8"))
