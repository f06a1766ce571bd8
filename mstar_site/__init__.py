"""The application: settings, commands, the API and operations."""
