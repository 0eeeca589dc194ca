"""The water paper: tuned forests, two rankings of variables, and backward elimination."""
