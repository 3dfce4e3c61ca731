"""The interior-point method, for whatever has a barrier."""
