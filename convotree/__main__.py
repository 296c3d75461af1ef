from convotree.cli import app

app(prog_name="convotree")
