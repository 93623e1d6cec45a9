"""The posterior of independent arms, by closed forms and quadrature. docs/posterior.md has the method."""
