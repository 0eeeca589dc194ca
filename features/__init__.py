"""Accessibility, market indices and indicator joins."""
