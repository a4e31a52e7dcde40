"""One emit, and the queue of posts."""
