"""The monthly pack's figures: what is in force against the latest month and the latest outcomes."""
