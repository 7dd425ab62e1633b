"""Statistics that judge PDs against outcomes."""
