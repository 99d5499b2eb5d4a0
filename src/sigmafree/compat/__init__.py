"""Faces that other libraries' users know. docs/migrating.md lists the differences."""
