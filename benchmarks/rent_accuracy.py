"""The champion against the rent paper's two models, on the same unseen dwellings of bay_2019.

python -m benchmarks.rent_accuracy
"""

from datetime import date

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from benchmarks.real_data import RENT, load_bay_geography, load_listings, scratch_workspace
from db.frames import read_frame
from features.geography.versions import PAPER_VARIABLES
from modeling.learning.log_linear import fit_log_linear
from modeling.learning.metrics import error_figures
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from operations.context import Context

HOLDOUT_FROM = date(2019, 9, 15)


def published(context: Context) -> pd.DataFrame:
    options = Options(holdout_from=HOLDOUT_FROM)
    print(refresh(context.engine, context.market("rent"), options).summary())
    with context.engine.connect() as connection:
        rows = read_frame(
            connection,
            """select f.*, p.dwelling_id as dwelling, p.split, p.rent as price, p.sqft as scale,
                      predicted_rent as predicted, predicted_low as low, predicted_high as high
               from analytics.rent_predictions p join analytics.rent_features f using (listing_id)
               order by p.posted_on, listing_id""",
        )
    return rows.set_index("listing_id")


def main() -> None:
    with scratch_workspace() as (context, _):
        load_bay_geography(context.engine)
        load_listings(context.engine, (RENT / "listings" / "bay_2019").glob("*.csv"))
        rows = published(context)
        with context.engine.connect() as connection:
            by_income = read_frame(
                connection, "select * from analytics.errors_by_income order by income_fifth"
            )
        print(by_income.round(4).to_string(index=False))

    training, holdout = rows[rows["split"] == "train"], rows[rows["split"] == "holdout"]
    unseen = holdout[~holdout["dwelling"].isin(training["dwelling"])].drop_duplicates("dwelling")
    unsized, unseen = unseen[unseen["scale"].isna()], unseen.dropna(subset="scale")
    training = training.dropna(subset="scale")  # the paper's models need a floor area
    scores = {"pricegrove": unseen, "pricegrove, with no floor area": unsized.assign(scale=1)}
    paper = ["scale", *(name for name in PAPER_VARIABLES if name in rows and rows[name].notna().any())]
    without_race = [
        name for name in paper if name not in ("pop_black_10000", "pop_hisp_10000", "pop_asian_10000")
    ]
    for name, fit, columns in (
        ("paper's OLS", fit_log_linear, paper),
        ("paper's forest", RandomForestRegressor(random_state=0, n_jobs=-1).fit, paper),
        (
            "paper's forest, no race counts",
            RandomForestRegressor(random_state=0, n_jobs=-1).fit,
            without_race,
        ),
    ):
        target = np.log(training["price"] / training["scale"]).to_numpy()
        model = fit(training[columns].to_numpy(), target, np.ones(len(target)))
        predicted = np.exp(model.predict(unseen[columns].to_numpy())) * unseen["scale"]
        scores[name] = unseen[["price", "scale"]].assign(predicted=predicted)
    table = pd.DataFrame({name: error_figures(scored) for name, scored in scores.items()}).T
    table["pricegrove's MdAPE over this"] = table["mdape"].iloc[0] / table["mdape"]
    print(table.drop(columns=["median_ratio", "cod", "prd", "prb"]).round(4).to_string())


if __name__ == "__main__":
    main()
