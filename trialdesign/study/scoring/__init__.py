"""From simulated trials to metrics and their Monte Carlo errors."""
