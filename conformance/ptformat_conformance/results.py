"""`python -m ptformat_conformance.results`, under the name that the manual gives it."""

import sys

from ptformat_conformance.cli.publish import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
