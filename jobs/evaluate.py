"""`irisray evaluate` on Ray Data: ray job submit --working-dir jobs -- python evaluate.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["evaluate", "--ray", *sys.argv[1:]])
