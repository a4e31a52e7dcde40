"""The seam for saving: a scene's state as records, and the ways to put that back."""
