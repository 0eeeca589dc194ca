"""The backtest flow."""

from datetime import date

from common.errors import PricegroveError
from flows.artifacts.publishing import publish_chart
from flows.runtime import conclude, operation, step, work_mapper
from operations.context import current


@operation("backtest", "backtest {market}")
def backtest_market(market: str, period: str | None = None, start: date | None = None) -> tuple[str, str]:
    """Compare four refresh policies on past data. Return a plain table and an HTML page."""
    import pandas as pd

    from modeling.lifecycle.backtest import load_history, period_starts, run_backtest
    from modeling.reports.contest_charts import backtest_chart, backtest_page, backtest_table

    context = current()
    definition, simulated = context.market(market), context.settings.simulated
    with work_mapper() as mapper:
        dataset, case = step("load history", load_history, context.engine, definition, mapper)
        if dataset.evidence.history.empty or dataset.usable().empty:
            raise PricegroveError(f"there are no usable {definition.observations} to backtest")
        starts = period_starts(dataset.usable(), period, None if start is None else pd.Timestamp(start))
        result = run_backtest(dataset, case, starts, mapper, step)
    publish_chart(f"{market}-backtest", backtest_chart(result), "Error of four refresh policies, by period")
    conclude(f"{len(starts)} periods tested", backtest_table(result, simulated))
    return backtest_table(result, simulated), backtest_page(result, definition, simulated)
