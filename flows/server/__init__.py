"""Keep the Prefect server in line with the workspace: deployments, forms, dead runs and the status."""
