"""The PostgreSQL and Prefect servers that a workspace runs for itself."""
