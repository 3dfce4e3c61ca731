"""From the methods' guesses to a proved duality gap."""
