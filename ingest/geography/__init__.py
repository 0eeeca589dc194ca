"""Street networks and zones."""
