"""Each delivery of listings or trades is checked against the past of its source."""
