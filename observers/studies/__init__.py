"""Many fits that answer one question: sweeps, recovery and the papers."""
