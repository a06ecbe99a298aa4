"""The HTTP API and its console, on Ray Serve."""
