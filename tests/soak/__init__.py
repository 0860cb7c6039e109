"""The soak test, which tests/soak/run starts. See docs/development.md."""
