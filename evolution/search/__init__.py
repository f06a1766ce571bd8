"""A run as a state machine in rows, and the jobs that move it on."""
