"""Programs outside their run: shared, bundled, exported and tried."""
