"""The two families of markets."""
