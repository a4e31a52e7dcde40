"""Everything that depends on time or on the connection. A line gives its end plain arrivals."""
