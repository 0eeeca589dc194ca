"""The life cycle that every batch of data goes through."""
