"""Dumps and restores, and the PostgreSQL programs that make them."""
