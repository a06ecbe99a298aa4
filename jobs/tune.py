"""`irisray tune` on a cluster: ray job submit --working-dir jobs -- python tune.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["tune", *sys.argv[1:]])
