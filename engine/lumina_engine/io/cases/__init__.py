"""Reading a case file into a network."""
