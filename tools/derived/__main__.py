import sys

from derived.catalogue import everything
from derived.command import main

sys.exit(main(sys.argv[1:], everything()))
