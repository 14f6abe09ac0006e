"""The command line. It presents what the engine finds, and imports the engine only when asked."""


def main() -> None:
    try:
        from lumina_app.cli import app
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    app.main()
