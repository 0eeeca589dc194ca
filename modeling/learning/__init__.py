"""Estimators, selection, intervals, the contest and its gate. Nothing here touches the database."""
