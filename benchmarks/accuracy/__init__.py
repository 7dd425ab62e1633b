"""How close the PDs come to the truth."""
