"""The pages that runs leave in the Prefect UI."""
