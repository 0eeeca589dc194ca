"""What a market is, as data: its kind, units, limits, pace and schedule."""
