"""What every layer shares: market and field declarations, errors, the settings base and mapping work."""
