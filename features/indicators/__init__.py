"""This package gives each row the indicators that were known on its date."""
