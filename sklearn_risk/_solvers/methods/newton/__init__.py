"""Newton's method, for a smooth risk with a quadratic penalty."""
