"""What is done to one tree at a time: growing ID3 and C4.5, and pruning."""
