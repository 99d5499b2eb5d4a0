"""Users' own models, in the same engine as ours. docs/models.md gives the protocol."""
