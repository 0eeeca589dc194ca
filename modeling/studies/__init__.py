"""Repetitions of the rent and water papers on a workspace's own data."""
