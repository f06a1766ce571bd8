"""The pages of connections and of spend."""
