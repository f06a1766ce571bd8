"""Built-in memory programs. They are read as text and run in the sandbox, never imported."""
