"""Reference cases that ship with the package, and their run against the installed copy."""
