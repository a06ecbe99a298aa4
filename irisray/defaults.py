"""Defaults that the commands' help shows. They stand apart so that help imports nothing heavy."""

FPIR = 0.01
FMR = 0.0001
FALSE_MATCHES = 0.1  # Over all pairs, in `dedupe`.
SEARCHES = 1000  # In `calibrate`.
TOP = 5
ROTATION = 20.0
RIGHTS = ("search", "view", "enroll", "admin")  # That a token can have.
PER_MINUTE = 6000  # A token's requests.
QUEUE = 128  # The service's.
TIMEOUT = 30.0
