"""What earlier prices say about a row: market levels, nearby prices and the worth of its terms."""
