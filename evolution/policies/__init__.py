"""The search's decisions, as pure functions: when a child is stopped, which leads, breeds and is tested."""
