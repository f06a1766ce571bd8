"""The pages of datasets, uploads and drafts."""
