"""What rows mean, checks on the data from any source, and the reduction to cells."""
