"""What is saved of nodes: their places, their looks, their bodies and their animations."""
