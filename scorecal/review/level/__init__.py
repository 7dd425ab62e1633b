"""The level of a calibration: its target, the levels of its segments, and the margins on top."""
