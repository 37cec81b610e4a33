"""One object for each data set."""
