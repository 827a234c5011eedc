"""What passes over the rows gather: a profile, a sample and statistics, all of which merge."""
