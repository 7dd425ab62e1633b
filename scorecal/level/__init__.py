"""The level of a calibration: targets, margins and the bridge."""
