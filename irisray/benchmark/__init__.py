"""Speed beside the peers, in one run and with equal threads."""
