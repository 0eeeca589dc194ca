"""Private requests and quarantined cells, and the end of all older formats: one script a subject."""

from pathlib import Path
from runpy import run_path

from alembic import op

from db.engine import run_script

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for script in sorted((Path(__file__).parents[1] / revision).glob("[0-9]*")):
        if script.suffix == ".py":
            run_path(str(script))["upgrade"](op.get_bind())
        else:
            run_script(op.get_bind(), script.read_text(encoding="utf-8"))
