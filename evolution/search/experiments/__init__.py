"""What is tried before a patch is paid for: rehearsals, and the tools of a reflector that investigates."""
