"""What a run leaves behind: predictions, scores and figures."""
