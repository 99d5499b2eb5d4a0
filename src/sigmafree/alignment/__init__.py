"""Aligning two scans that come with no matches."""
