"""The HGT that reads a solved scenario once, and rates all its outages."""
