"""Running a real trial by its protocol: patient files, interim analyses and what goes with them."""
