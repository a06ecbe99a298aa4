"""`irisray identify` on a cluster: ray job submit --working-dir jobs -- python identify.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["identify", "--ray", *sys.argv[1:]])
