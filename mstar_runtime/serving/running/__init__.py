"""A program's open scopes in one process, kept in step with the journal."""
