"""`python -m pricegrove`."""

from pricegrove.cli import main

main()
