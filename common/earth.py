"""The Earth as a sphere of its mean radius."""

from math import pi

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * pi / 180
