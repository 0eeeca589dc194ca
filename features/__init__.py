"""This package computes what models learn from: accessibility, earlier prices and indicators."""
