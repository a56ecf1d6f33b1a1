"""The compiled loops behind the filters."""
