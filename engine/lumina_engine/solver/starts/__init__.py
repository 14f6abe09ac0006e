"""Starting points for the interior-point method."""
