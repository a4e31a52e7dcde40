"""Up to four balls push each other off a disc, on up to four machines."""
