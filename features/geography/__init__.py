"""This package describes a place by its street networks, zones and areas."""
