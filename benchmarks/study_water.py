"""A whole water study on 2,821 simulated trades with 29 predictors, from predictors to page.

python -m benchmarks.study_water [quick|default|paper]
"""

import logging
import sys
from datetime import date

from benchmarks.measure import measure
from benchmarks.paper_sized_trades import paper_sized_trades
from modeling.studies.steps import Steps
from modeling.studies.water.presets import PRESETS
from modeling.studies.water.procedure import run_study
from modeling.studies.water.report import water_report
from pricegrove.demo.trades import DRIVERS


def main(name: str = "default") -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    inputs, preset = paper_sized_trades(), PRESETS[name]
    with measure(f"{name} preset on {inputs.trades.predictors.shape}"):
        findings = run_study(inputs.trades, preset, 0, Steps())
        water_report(inputs, findings, preset, date.today(), simulated=True)
    print(f"The simulation's drivers: {', '.join(DRIVERS)}")
    for chosen in findings.tables["configurations"].iloc[1:].itertuples():
        print(f"{chosen.model} keeps: {chosen.variables}")


if __name__ == "__main__":
    main(*sys.argv[1:])
