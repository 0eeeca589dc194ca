"""Keep each market's latest report."""

from contextlib import ExitStack

from flows.artifacts.publishing import publish_markdown
from flows.runtime import conclude, operation, step
from operations.context import Context, current
from operations.markdown import instruction, text


@operation("reports", "reports")
def keep_reports() -> None:
    """Write each market's report for its latest finished quarter, and keep it in the database."""
    context = current()
    headlines: dict[str, str] = {}
    with ExitStack() as each:  # one market's failure leaves the others their reports
        for market in reversed(context.settings.declarations):
            each.callback(step, f"report on {market}", _keep, context, market, headlines)
    conclude(
        f"kept for {', '.join(headlines)}" if headlines else "no market has figures yet",
        *(f"{market}: {headline}" for market, headline in headlines.items()),
    )


def _keep(context: Context, market: str, headlines: dict[str, str]) -> None:
    from modeling.products.quarterly import keep_report

    if report := keep_report(context.engine, market, context.settings.simulated):
        headlines[market] = report.headline
        how = (
            f"To get the page, run `pricegrove report {market} --kept`, or read it from `analytics.reports`."
        )
        publish_markdown(
            f"{market}-report",
            f"**{text(report.headline)}**\n\n{instruction(how)}",
            f"The latest {market} report",
        )
