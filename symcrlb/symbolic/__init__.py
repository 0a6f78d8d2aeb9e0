"""Searches. They hand evidence to the kernel, and are not trusted."""
