"""Prefect flows, schedules and artifacts: thin, over plain functions."""
