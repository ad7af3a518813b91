"""`token`: act as someone."""

from pubsim.cli.commands import app


@app.command
def token(email: str, /) -> None:
    """Print a bearer token that names a caller, for a server run with --enforce-iam.

    The token is unsigned, never expires and needs no running server.

    Parameters
    ----------
    email
        A user's or a service account's address.
    """
    from pubsim.iam.members import token_for

    print(token_for(email))
