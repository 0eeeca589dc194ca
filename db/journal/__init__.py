"""The record of how the workspace has run: runs, incidents, operators' actions and marks."""
