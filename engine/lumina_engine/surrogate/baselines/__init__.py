"""The graph networks that the paper compares with the HGT."""
