"""The `motionsim` command. The science is imported only once a command runs, so help is quick."""
