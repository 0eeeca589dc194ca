"""Quarterly summaries and mix-adjusted indices."""
