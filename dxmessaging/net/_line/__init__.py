"""Everything that depends on time or on the connection. It gives an end plain arrivals."""
