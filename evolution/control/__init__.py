"""What people do to a run or a comparison: start, steer, review, fork and delete."""
