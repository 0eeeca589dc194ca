"""Economic, drought and snow indicators."""
