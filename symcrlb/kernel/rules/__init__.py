"""One class for each kind of step."""
