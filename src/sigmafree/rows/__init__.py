"""From the caller's arrays to the rows that the search works on."""
