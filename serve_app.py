"""Serve a gallery on Ray Serve, on loopback: python serve_app.py GALLERY [--port P]"""

import sys

from irisray.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
