"""What networks, zones and areas say about a place."""
