"""`irisray gallery dedupe` on a cluster: ray job submit --working-dir jobs -- python dedupe.py ARGUMENTS"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["gallery", "dedupe", "--ray", *sys.argv[1:]])
