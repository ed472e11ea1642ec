"""The built-in plugins. They have no privileges: they import only the public API."""
