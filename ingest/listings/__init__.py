"""Rental listings."""
