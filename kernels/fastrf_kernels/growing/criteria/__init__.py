"""What makes a split good."""
