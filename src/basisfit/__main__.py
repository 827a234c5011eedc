"""`python -m basisfit`."""

from basisfit.cli import main

main()
