"""The `convotree` command. Each command imports what it needs, so that `--help` is quick."""

import typer

from convotree.cli import backup, inspection, keys, reembed, serve, transfer

app = typer.Typer(
    help="Conversation memory for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(inspection.check)
app.command()(inspection.schema)
app.command("import")(transfer.import_)
app.command()(transfer.export)
app.command()(transfer.migrate)
app.command()(reembed.reembed)
app.command()(backup.backup)
app.command()(backup.restore)
app.add_typer(keys.app, name="keys")
