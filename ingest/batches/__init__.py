"""This package holds the life cycle that every batch of data goes through."""
