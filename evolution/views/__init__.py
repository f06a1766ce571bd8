"""The pages of runs, programs and comparisons."""
