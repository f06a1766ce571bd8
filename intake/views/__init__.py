"""The pages of datasets, uploads, drafts and forgetting."""
