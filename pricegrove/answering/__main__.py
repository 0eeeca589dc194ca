"""`python -m pricegrove.answering`, as `up` runs it."""

from pricegrove.answering.process import main

main()
