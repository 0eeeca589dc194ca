"""The command line. Commands are imported only when run, so that --help is instant."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module

import click

from common.errors import PartialFailure, PricegroveError

# name: (module in pricegrove.commands, attribute, summary)
COMMANDS = {
    "demo": ("demo", "demo", "Run the whole loop on a simulated market."),
    "init": ("init", "init", "Make this folder a workspace."),
    "market": ("market", "market", "Declare or list markets, or forget an attribute."),
    "import": ("imports", "import_group", "Load listings, trades, portfolios, indicators or geography."),
    "scrape": ("scrape", "scrape", "Collect new rental listings."),
    "pull": ("pull", "pull", "Collect indicators and geography."),
    "refresh": ("refresh", "refresh", "Build features, train, gate and publish."),
    "predict": ("predict", "predict", "Price the rows of a file."),
    "quote": ("quote", "quote", "Price one dwelling or trade, with its reasons."),
    "outlook": ("outlook", "outlook", "Forecast a market's index, or an indicator, 12 months ahead."),
    "portfolio": ("portfolio", "portfolio", "Drop a portfolio, or choose when it is valued."),
    "scenario": ("scenario", "scenario", "Price changed zones or streets beside the real ones."),
    "report": ("report", "report", "Save a market's quarterly report, or a portfolio's page."),
    "sql": ("sql", "sql", "Run a query as the analyst."),
    "export": ("export", "export", "Write a view as CSV, Excel, Parquet or GeoJSON."),
    "snapshot": ("snapshot", "snapshot", "Freeze today's data, predictions and models under a name."),
    "status": ("status", "status", "Show the workspace's health."),
    "up": ("up", "up", "Run the database, the Prefect UI and the schedules."),
    "passwords": ("passwords", "passwords", "Show the UI's login and the analysts' shared address."),
    "test-alert": ("alert", "send_test_alert", "Send a test alert to the webhook."),
    "rollback": ("champions", "rollback", "Restore the previous champion."),
    "pin": ("champions", "pin", "Keep a champion until promotion is resumed."),
    "resume": ("champions", "resume", "Allow promotion again after a rollback or a pin."),
    "retract": ("corrections", "retract", "Withdraw a batch, a row or a hold found bad."),
    "release": ("corrections", "release", "Accept a hold, a held batch or quarantined rows."),
    "replay": ("corrections", "replay", "Validate quarantined rows again."),
    "write-off": ("corrections", "write_off", "Say that a source's missing rows will never come."),
    "backtest": ("backtest", "backtest", "Compare four refresh policies on past data."),
    "study": ("study", "study", "Repeat a paper's analysis."),
    "ratio-study": ("ratio_study", "ratio_study", "Score values against the prices that came after them."),
    "model-card": ("model_card", "model_card", "Save a champion's model card."),
    "login": ("login", "login", "Manage analysts' personal logins."),
    "backup": ("backup", "backup", "Write a backup of the workspace."),
    "restore": ("backup", "restore", "Restore a backup into a new workspace."),
    "upgrade": ("upgrade", "upgrade", "Migrate the database to this version."),
}
PACKAGES = ("pricegrove", "flows", "operations", "ingest", "features", "modeling", "db", "common")


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute, _ = COMMANDS[cmd_name]
        return getattr(import_module(f"pricegrove.commands.{module}"), attribute)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, _, summary) in COMMANDS.items()])


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pricegrove")
def cli() -> None:
    """Keep price models of rents, home sales and water rights current.

    The workspace is the current folder, or PRICEGROVE_HOME.
    """


def main() -> None:
    # Importing the libraries makes many lasting objects. Sweeping them often, and at exit, costs seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # The program spreads its own work over the cores. Threads of matrix products would spin while they wait
    # for each other, which makes small products ten times slower on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    progress = logging.StreamHandler(sys.stderr)
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.addHandler(progress)
        logger.propagate = False
    try:
        cli(prog_name="pricegrove")
    except Exception as error:
        if isinstance(error, PartialFailure):
            click.echo("".join(f"{line}\n" for line in error.lines), nl=False)
        cause = None if os.environ.get("PRICEGROVE_TRACEBACK") else _one_line_cause(error)
        if cause is None:
            raise
        sys.exit(f"Error: {cause}")


def _one_line_cause(error: Exception) -> str | None:
    """None for a fault in the program, whose traceback is wanted."""
    import psycopg2

    error = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's errors
    if isinstance(error, psycopg2.Error):
        return "database: " + str(error).strip().partition("\n")[0]
    if isinstance(error, PricegroveError | OSError):
        return " ".join(str(error).splitlines())
    return None
