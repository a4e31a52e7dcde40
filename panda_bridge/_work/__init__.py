"""The clock, and what a component starts."""
