"""textual-serve behind a guard.

The application reads and writes the user's files, and any web page or other account can reach a
loopback port. So everything lies under a secret path, made anew at each launch, and a request must
name this server as its Host and, for the socket, its Origin. A cookie would not do: browsers send
it to every port of a host.
"""

import asyncio
import secrets
import shlex
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from textual_serve.server import Server

from lumina_app.desktop.window import opened_window
from lumina_engine.processes import module_command

RELOAD_SECONDS = 3.0  # how long to wait, once the last window has closed, in case it is reloading
FIRST_WINDOW_SECONDS = 600.0


class DesktopServer(Server):
    def __init__(self, port: int, command: list[str]) -> None:
        quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        super().__init__(
            quote(command), "127.0.0.1", port, "Lumina", templates_path=Path(__file__).parent
        )
        self._root = f"/{secrets.token_urlsafe(32)}/"
        self.address = self.public_url + self._root
        self.visited = asyncio.Event()
        self._windows = 0

    async def guarded_app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        app.on_response_prepare.append(self._restrict)
        served = await self._make_app()
        served.router.add_get("/{name:icon[.]svg|window[.]js}", _own_file)
        app.add_subapp(self._root, served)
        return app

    async def until_closed(self) -> None:
        while True:
            closed = not self._windows
            await asyncio.sleep(RELOAD_SECONDS)
            if closed and not self._windows:
                return

    async def on_startup(self, app: web.Application) -> None:
        """Prints no banner."""

    async def handle_websocket(self, request: web.Request) -> web.WebSocketResponse:
        if request.headers.get("Origin") != self.public_url:
            raise web.HTTPForbidden
        self._windows += 1
        self.visited.set()
        try:
            return await super().handle_websocket(request)
        finally:
            self._windows -= 1

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.raw_path[: len(self._root)].encode(errors="replace")
        if not (
            secrets.compare_digest(given, self._root.encode())
            and request.headers.get("Host") == f"{self.host}:{self.port}"
            and request.headers.get("Origin", self.public_url) == self.public_url
        ):
            raise web.HTTPForbidden(text="Open Lumina with `lumina-app desktop`.")
        return await handler(request)

    async def _restrict(self, request: web.Request, response: web.StreamResponse) -> None:
        """The page may fetch from this server only, and never passes its address on."""
        response.headers["Content-Security-Policy"] = (
            "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
            f"connect-src ws://{self.host}:{self.port}; frame-ancestors 'none'"
        )
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["Cache-Control"] = "no-store"


async def _own_file(request: web.Request) -> web.FileResponse:
    return web.FileResponse(Path(__file__).with_name(request.match_info["name"]))


def serve(announce: Callable[[str], object], browser: bool) -> None:
    """Runs until the last window has closed."""
    asyncio.run(_serve(announce, browser))


async def _serve(announce: Callable[[str], object], browser: bool) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    server = DesktopServer(listener.getsockname()[1], module_command("lumina_app.desktop.session"))
    runner = web.AppRunner(await server.guarded_app(), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        announce(server.address)
        with ExitStack() as stack:
            if browser:
                stack.enter_context(opened_window(server.address))
            await asyncio.wait(
                [asyncio.create_task(server.visited.wait())],
                timeout=FIRST_WINDOW_SECONDS if browser else None,
            )
        await server.until_closed()
    finally:
        await runner.cleanup()
