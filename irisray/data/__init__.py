"""Where eyes come from: manifests, folders and the simulator."""
