"""Markets of dwellings: rentals and home sales."""
