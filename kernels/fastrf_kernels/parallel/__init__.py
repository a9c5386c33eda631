"""Running a step on several threads."""
