"""Walks a job piece by piece on the current backend, and turns the sums into a result or an error."""
