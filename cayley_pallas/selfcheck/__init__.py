"""How a search checks its own work. docs/checks.md says what that can find."""
