"""What is on the screen: dots, patterns, movies and recorded coordinates."""
