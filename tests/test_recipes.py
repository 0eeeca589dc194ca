"""The recipes of docs/architecture.md, followed to the letter on a copy of the source."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pricegrove.cli import PACKAGES
from tests.support.markets import posted

ROOT = Path(__file__).parents[1]


def with_a_ceiling_field(folder):
    recipe = (ROOT / "docs/architecture.md").read_text().partition("## Add a listing field")[2]
    field, migration, predictor = re.findall(r"```\w+\n(.*?)```", recipe, re.DOTALL)[:3]
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)

    def insert(path, line, before):
        source = (folder / path).read_text()
        assert source.count(before) == 1
        (folder / path).write_text(source.replace(before, line + before))

    insert("common/listing_fields.py", field, before=")\n\n_RENTALS =")
    insert("modeling/markets/dwellings/features.py", predictor, before='            "lat": rows["lat"],\n')
    (folder / re.search(r"db/migrations/versions/\w+\.py", recipe)[0]).write_text(migration)
    return {"PYTHONPATH": str(folder)}


@pytest.mark.slow
def test_a_predictor_field_is_added_to_a_workspace_that_has_a_champion(cli, tmp_path):
    cli.configure('offline = true\n[rent]\ncandidates = ["extra_trees"]\ntrees = 12\nholdout_days = 20')
    posted(last="2021-04-30").to_csv(cli.home / "old.csv", index=False)
    later = posted("2021-05-01").assign(ceiling_m=lambda rows: 2.5 + np.arange(len(rows)) % 2)
    later.assign(rent=later["rent"] * (later["ceiling_m"] / 3) ** 0.6).to_csv(
        cli.home / "new.csv", index=False
    )
    (cli.home / "flats.csv").write_text(
        "lat,lon,sqft,bedrooms,ceiling_m\n38,-121,700,1,2.5\n38,-121,700,1,3.5"
    )

    def rents(*options, env=None):
        printed = cli("predict", "rent", "flats.csv", *options, env=env).stdout
        return pd.read_csv(io.StringIO(printed))["predicted_rent"].tolist()

    for command in (["import", "listings", "old.csv"], ["refresh", "rent"], ["snapshot", "before"]):
        cli(*command)
    before, changed = rents(), with_a_ceiling_field(tmp_path / "source")
    cli("upgrade", "--no-backup", env=changed)
    assert rents(env=changed) == before

    cli("import", "listings", "new.csv", env=changed)
    assert "Decision: promoted" in cli("refresh", "rent", env=changed).stdout
    low, high = rents(env=changed)
    assert high > 1.08 * low
    assert rents("--snapshot", "before", env=changed) == before
