"""What a column is likely to be, from its name and its values. `init` and a run's checks both go by this."""
