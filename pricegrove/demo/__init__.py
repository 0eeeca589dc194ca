"""A simulated city and water market, and the stand-ins that serve them."""
