"""What stands behind the door: retries, pacing, stored replies and reading JSON."""
