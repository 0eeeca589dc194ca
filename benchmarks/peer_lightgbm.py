"""A user's own script, from a listings file to LightGBM's predictions in PostgreSQL. It uses every core.

python -m benchmarks.peer_lightgbm JOB.json
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import create_engine, make_url

from benchmarks.forward_peer import fit_peer


def main(job: dict) -> None:
    rows = pd.read_csv(job["file"], low_memory=False)
    if job["places"]:
        rows = rows.join(pd.read_csv(job["places"], index_col=0), on="neighborhood")
    rows = rows[rows[job["price"]].between(*job["plausible"])]
    parts = job["dates"]
    dates = pd.to_datetime(rows[parts[0]] if len(parts) == 1 else rows[parts].assign(day=1))
    features = rows[job["columns"]]
    labels = [*features.select_dtypes(exclude="number"), *job["categories"]]
    features = features.astype(dict.fromkeys(labels, "category")).assign(day=dates.astype("int64"))
    training = dates < job["holdout_from"]
    model = fit_peer(features[training], np.log(rows.loc[training, job["price"]]))
    # Numbered as a spreadsheet would, below the header.
    predictions = pd.DataFrame({"source_row": rows.index + 2, "predicted": np.exp(model.predict(features))})
    address = make_url(os.environ["PRICEGROVE_DATABASE_URL"]).set(drivername="postgresql+psycopg2")
    predictions.to_sql("lightgbm_predictions", create_engine(address), index=False, chunksize=10_000)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
