"""The sheets of the monthly pack."""
