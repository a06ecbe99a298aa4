"""`irisray score` on Ray Data: ray job submit --working-dir jobs -- python score.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["score", "--ray", *sys.argv[1:]])
