"""A design and a scenario, lowered to the engine's records."""
