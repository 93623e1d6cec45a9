"""The pages of calibrate, compare, size, sweep and stress. Each module has `account(result)`."""
