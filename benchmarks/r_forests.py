"""Run an R script on a study's trades."""

import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from modeling.studies.water.procedure import TradeData


def run_r(script: str, trades: TradeData, **tables: pd.DataFrame) -> pd.DataFrame:
    """The script finds `x`, `y` and the named tables, and ends with the data frame that is returned."""
    if shutil.which("Rscript") is None:
        raise SystemExit("This needs R with randomForest (r-cran-randomforest).")
    # R's forests refuse missing values. Below all others is where ours sorts them.
    x = trades.predictors.fillna(trades.predictors.min(numeric_only=True) - 1)
    tables |= {"x": x, "y": pd.DataFrame({"y": trades.price})}
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        reads = [
            f'{name} <- read.csv("{name}.csv", check.names = FALSE, stringsAsFactors = TRUE)'
            for name in tables
        ]
        program = [*reads, "y <- y$y", f"result <- {{{script}}}", "write.csv(result, row.names = FALSE)"]
        Path(folder, "peer.R").write_text("\n".join(program))
        printed = subprocess.run(
            ["Rscript", "peer.R"], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
        )
    return pd.read_csv(io.StringIO(printed.stdout))
