"""Water trades."""
