"""The servers that a workspace runs for itself: PostgreSQL, Prefect and the worker."""
