"""Defaults that the commands' help shows. They stand apart so that help imports nothing heavy."""

FPIR = 0.01
FMR = 0.0001
TOP = 5
ROTATION = 20.0
