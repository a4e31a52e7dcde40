"""Shows a bus's emits to traces, logs and recordings."""
