"""`lumina-app models`: the models that there are."""

from lumina_app.cli.terminal import note, show, table
from lumina_engine.errors import InputError


def models() -> None:
    """List the bundled models and your own."""
    from rich.text import Text

    from lumina_engine.folders import user_folder
    from lumina_engine.network import printable
    from lumina_engine.surrogate import ModelRef, model_files

    listing = table("Model", "From", ">MB", "")
    for path in model_files():
        try:
            model = ModelRef.at(path)
        except InputError as error:
            note(printable(str(error)), style="yellow")
            continue
        source = "bundled" if model.bundled else "yours"
        listing.add_row(model.name, source, f"{path.stat().st_size / 1e6:.1f}", model.description)
    show(listing, Text(f"Yours are kept in {printable(str(user_folder('models')))}"))
