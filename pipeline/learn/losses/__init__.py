"""One loss a file. A batch has n source rows, then m target rows; N = n + m."""
