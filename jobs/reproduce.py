"""`irisray reproduce` on a cluster: ray job submit --working-dir jobs -- python reproduce.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["reproduce", *sys.argv[1:]])
