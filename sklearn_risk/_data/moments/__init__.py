"""Summaries of columns that merge across blocks of rows."""
