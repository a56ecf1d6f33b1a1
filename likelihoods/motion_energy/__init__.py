"""Evidence from motion-energy filters."""
