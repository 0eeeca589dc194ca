"""What running a workspace takes apart from Prefect: settings, jobs, health, alerts and backups."""
