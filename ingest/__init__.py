"""Sources, file readers, validation and quarantine."""
