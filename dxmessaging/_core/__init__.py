"""What a user's words mean: messages, addresses and listeners."""
