"""The basic types: messages, addresses and listeners."""
