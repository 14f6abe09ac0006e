"""The map of the whole grid."""
