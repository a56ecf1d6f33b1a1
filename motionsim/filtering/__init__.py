"""From a stimulus to filter responses, and from responses to a direction."""
