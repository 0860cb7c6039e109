"""The soak test, which tests/soak/run starts. See docs/soak.md."""
