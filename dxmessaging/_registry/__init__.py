"""Who is registered, and the plans that are cached from that."""
