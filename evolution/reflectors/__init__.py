"""What proposes a patch, and the brief that it is given."""
