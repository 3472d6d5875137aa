"""Statistics, figures and pages for a study."""
