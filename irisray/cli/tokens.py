"""Commands for the service's tokens."""

from typing import Annotated

from typer import Argument, Option, Typer

from irisray import defaults
from irisray.cli.opening import opened
from irisray.cli.options import AnyPlace, Json
from irisray.cli.output import complain, emit, say

token = Typer(help="Give and take away access to the service.", no_args_is_help=True)
Name = Annotated[str, Argument(help="Who holds it, as the audit log will say.")]


@token.command()
def create(
    place: AnyPlace,
    name: Name,
    rights: Annotated[str, Option(help=f"Any of {','.join(defaults.RIGHTS)}; or none, to watch the state.")] = "search",
    per_minute: Annotated[int, Option(help="Its rate limit. Each image counts as a request.")] = defaults.PER_MINUTE,
    as_json: Json = False,
) -> None:
    """Print a new token. It is stored hashed, so it can't be shown again."""
    with opened(place) as gallery:
        wanted = [one for one in rights.lower().replace(",", " ").split() if one != "none"]
        made = gallery.create_token(name, wanted, per_minute)
    if as_json:
        emit(made.to_dict())
    else:
        complain(f"The token of {name}, with rights: {', '.join(made.rights) or 'none'}. It won't be shown again.")
        say(str(made.secret))


@token.command("list")
def list_(place: AnyPlace, as_json: Json = False) -> None:
    """Show every token's name, rights and rate."""
    with opened(place) as gallery:
        for one in gallery.tokens():
            if as_json:
                emit(one.to_dict())
            else:
                state = f"revoked {one.revoked}" if one.revoked else f"{one.per_minute} a minute"
                say(f"{one.name}: {', '.join(one.rights) or 'no rights'}; {state}")


@token.command()
def revoke(place: AnyPlace, name: Name) -> None:
    """Refuse a token from its next request on."""
    with opened(place) as gallery:
        gallery.revoke_token(name)
    say(f"Revoked {name}.")
