"""Reading a sweep from a table or a change table, and writing one out."""
