"""GameObjects and components."""
