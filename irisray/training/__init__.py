"""Training loops and their data. Nothing here needs Ray."""
