"""One name for each node, which replays, saves and the network all use."""
