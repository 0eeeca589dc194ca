"""Rental listings from websites and licensed feeds."""
