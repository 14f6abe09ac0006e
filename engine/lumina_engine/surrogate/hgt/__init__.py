"""The heterogeneous graph transformer: its graph, inputs, layers and heads."""
