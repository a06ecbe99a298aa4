"""`irisray train` on a cluster: ray job submit --working-dir jobs -- python train.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
