"""What each sheet of the report says. Sheets present a run's results and compute no statistics."""
