"""Memory programs: checking, patching, publishing and exporting them."""
