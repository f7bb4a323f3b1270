"""How tracks affect one another."""
