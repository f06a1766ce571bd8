"""Reads the logs of assistants and chats: one reader for each format, over one model of a conversation."""
