"""The process that keeps each champion loaded, and answers requests as they arrive."""
