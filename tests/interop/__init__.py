"""Tests of what crosses languages and processes."""
