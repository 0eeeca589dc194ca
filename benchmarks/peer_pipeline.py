"""The rent paper's own stack, from a listings file to predictions in PostgreSQL. Run by `benchmarks.scale`.

python benchmarks/peer_pipeline.py RENT_FOLDER LISTINGS.csv VARIABLES.json HOLDOUT_FROM
"""

import json
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from peer_accessibility import pandana_accessibility, read_geography
from sklearn.ensemble import RandomForestRegressor
from sqlalchemy import create_engine, make_url


@contextmanager
def stage(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"  {name}: {time.perf_counter() - started:.1f} s", flush=True)


def main(folder: Path, listings_file: Path, variables: dict, holdout_from: str) -> None:
    engine = create_engine(
        make_url(os.environ["PRICEGROVE_DATABASE_URL"]).set(drivername="postgresql+psycopg2")
    )
    with stage("read, clean and store"):
        listings = pd.read_csv(listings_file, parse_dates=["posted_on"]).drop_duplicates("id")
        listings = listings.dropna(subset=["rent", "sqft", "lat", "lon"])
        listings = listings[(listings["rent"] / listings["sqft"]).between(0.25, 25) & (listings["lat"] != 0)]
        listings.to_sql("peer_listings", engine, index=False, chunksize=10_000)
    with stage("accessibility"):
        features = pandana_accessibility(read_geography(folder), listings[["lat", "lon"]], variables)
        features = features.assign(sqft=listings["sqft"]).dropna()
        listings = listings.loc[features.index]
    with stage("train"):
        training = listings["posted_on"] < holdout_from
        target = np.log(listings["rent"] / listings["sqft"])
        forest = RandomForestRegressor(n_jobs=-1, random_state=0).fit(features[training], target[training])
    with stage("predict and store"):
        predictions = listings[["id"]].assign(predicted=np.exp(forest.predict(features)) * listings["sqft"])
        predictions.to_sql("peer_predictions", engine, index=False, chunksize=10_000)
    with stage("save the model"), tempfile.TemporaryFile() as file:
        for tree in forest.estimators_:  # one at a time, so that saving does not double the memory
            pickle.dump(tree, file, protocol=5)
        print(f"  model: {file.tell() / 1e6:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), json.loads(Path(sys.argv[3]).read_text()), sys.argv[4])
