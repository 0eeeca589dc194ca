"""This package trains models and compares them. Nothing in it touches the database."""
