"""The rent paper: least squares against a random forest on accessibility variables."""
