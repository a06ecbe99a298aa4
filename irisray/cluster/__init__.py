"""Starting Ray safely, and running the training loops on it."""
