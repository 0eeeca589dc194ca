"""Indicators as they were known on a row's date."""
