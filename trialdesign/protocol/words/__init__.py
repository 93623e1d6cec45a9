"""A protocol in plain words, from which a clinician can check the design."""
