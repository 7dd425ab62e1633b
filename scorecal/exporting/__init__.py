"""Calibrations as code and tables for other systems."""
