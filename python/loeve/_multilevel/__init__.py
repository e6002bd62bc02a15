"""Several curves for each subject."""
