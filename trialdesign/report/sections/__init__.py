"""One module for each section of a page: `build` returns it, or None where it does not apply."""
