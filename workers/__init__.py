"""Work as rows: jobs that any process may claim, and the hints that tell pages of their progress."""
