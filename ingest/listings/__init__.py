"""Listings of rentals, and home sales."""
