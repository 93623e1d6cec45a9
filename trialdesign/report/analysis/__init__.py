"""The report of a real trial's analysis, for its monitoring committee."""
