"""`pricegrove test-alert`"""

import click

from operations.webhook import send_test
from pricegrove.workspace import Workspace


@click.command("test-alert")
def send_test_alert() -> None:
    """Send a test alert to the webhook in PRICEGROVE_WEBHOOK_URL."""
    click.echo(send_test(Workspace().settings.simulated))
