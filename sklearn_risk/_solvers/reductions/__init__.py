"""Smaller or better problems, and the way back."""
