"""One fit from start to end: check, normalise, search, polish, judge and report."""
