"""From a real file to predictions in PostgreSQL: pricegrove against a LightGBM script.

python -m benchmarks.against_lightgbm [new_york] [singapore]

The servers are up beforehand. pricegrove gets no option but the market.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sqlalchemy import Engine

from benchmarks.forward import TESTS
from benchmarks.measure import Cost
from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES
from benchmarks.timed_commands import pricegrove, run
from db.engine import execute
from db.frames import read_frame

# The first hold-out row of each dwelling that no model was trained on.
SCORED = """
    select distinct on (dwelling_id) l.price, p.predicted as pricegrove, peer.predicted as lightgbm
    from core.listings l
    join core.predictions p on (p.observation_id, p.market) = (l.listing_id, l.market)
    join lightgbm_predictions peer using (source_row)
    where split = 'holdout' and not exists (
        select from core.listings e where e.dwelling_id = l.dwelling_id and e.posted_on < :start)
    order by dwelling_id, posted_on"""


def compare(engine: Engine, home: Path, job: dict, ours: list[Cost]) -> None:
    """Run the script on the file that the workspace has just published, with the same hold-out."""
    sql = "select m.holdout_from from core.models m join analytics.champions using (model_id)"
    with engine.connect() as connection:
        start = execute(connection, sql).scalar_one()
    (home / "job.json").write_text(json.dumps(job | {"holdout_from": start}, default=str))
    command = [sys.executable, "-m", "benchmarks.peer_lightgbm", home / "job.json"]
    peer = run("LightGBM script", command, Path(__file__).parents[1])
    seconds, memory = sum(cost.seconds for cost in ours), max(cost.peak_mb for cost in ours)
    print(f"pricegrove: {seconds:.1f} s, {seconds / peer.seconds:.2f} times the script's; {memory:.0f} MB")
    with engine.begin() as connection:
        execute(connection, "analyze lightgbm_predictions")
        rows = read_frame(connection, SCORED, start=start)
    errors = np.log(rows[["pricegrove", "lightgbm"]].div(rows["price"], axis=0)).abs().mean().round(4)
    print(f"mean absolute log error on {len(rows):,} unseen dwellings: {errors.to_dict()}", flush=True)


def main(name: str) -> None:
    series, test = SERIES[name], TESTS[name]
    job = {
        "file": series.file,
        "places": series.places,
        "price": series.price_column,
        "plausible": test.plausible,
        "dates": series.date_columns,
        "columns": test.columns.split(),
        "categories": test.categories.split(),
    }
    with scratch_workspace(prefect=True) as (context, home):
        pricegrove("declare the market", home, "market", "add", name, "--kind", series.kind)
        if series.places:
            pricegrove("import places", home, "import", "places", series.places)
        ours = [
            pricegrove("import", home, "import", "listings", series.file, "--market", name),
            pricegrove("first refresh", home, "refresh", name),
        ]
        compare(context.engine, home, job, ours)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ["new_york", "singapore"]:
        main(wanted)
