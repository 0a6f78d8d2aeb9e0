"""Sample spaces. Each has one job: to total."""
