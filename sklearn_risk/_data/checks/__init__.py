"""Checks of users' input, with errors that name the cause."""
