"""What the `laplace` solvers share: a posterior as weighted draws."""
