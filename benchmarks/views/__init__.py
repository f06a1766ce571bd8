"""The pages of datasets, uploads, drafts and memory services."""
