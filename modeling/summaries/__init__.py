"""This package computes the quarterly summaries and the mix-adjusted indices."""
