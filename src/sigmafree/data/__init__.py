"""From a problem to the rows that the search works on."""
