"""Finding plugins, resolving their settings and calling their hooks."""
