"""Getting data in, and out again: loading and uploads, drafts of cases, feedback from production, and forgetting."""
