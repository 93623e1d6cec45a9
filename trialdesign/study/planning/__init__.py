"""From a draft to a defensible design: calibrate, compare, size, sweep and stress."""
