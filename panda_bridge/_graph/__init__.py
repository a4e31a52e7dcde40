"""The copy of the engine's graph, and paths. It runs no user code."""
