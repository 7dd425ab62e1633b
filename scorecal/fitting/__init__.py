"""Curves from score tables."""
