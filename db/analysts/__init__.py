"""Analysts' roles, logins, queries and requests."""
