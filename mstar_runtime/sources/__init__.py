"""Outside sources of knowledge, which the host asks on a program's behalf."""
