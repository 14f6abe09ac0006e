"""PSS/E RAW and RAWX cases."""
