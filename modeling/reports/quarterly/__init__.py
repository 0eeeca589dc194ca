"""A market's quarterly report."""
