"""The `oast-mm` command. Each subcommand imports what it needs only when it runs, so `--help` is quick."""
