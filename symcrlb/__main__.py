"""python -m symcrlb"""

import sys

from symcrlb.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
