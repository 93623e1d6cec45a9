import json

import typer


def schema() -> None:
    """Print the JSON Schema of protocol files, with which editors complete and check them."""
    from trialdesign.protocol.schema import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
