"""`irisray enroll` on a cluster: ray job submit --working-dir jobs -- python enroll.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["enroll", "--ray", *sys.argv[1:]])
