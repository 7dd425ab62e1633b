"""Calibrate credit-risk scorecards to one probability-of-default scale."""

__version__ = "0.1.0"
