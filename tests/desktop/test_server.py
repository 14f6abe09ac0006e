"""`lumina-app desktop` as a browser meets it, on its own loopback port."""

import asyncio
import re
import time
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil
import pytest
from yarl import URL


@pytest.fixture(scope="module")
def server(launched):
    with launched() as running:
        yield running


def get(address, **headers):
    async def request():
        async with aiohttp.request("GET", address, headers=headers) as response:
            return response, await response.read()

    return asyncio.run(request())


@asynccontextmanager
async def window(address, origin):
    async with (
        asyncio.timeout(60),
        aiohttp.ClientSession() as client,
        client.ws_connect(address / "ws", origin=origin) as socket,
    ):
        yield socket


async def sees(socket, text):
    shown = b""
    while text.encode() not in shown:
        shown += await socket.receive_bytes()


def wait_for_the_end_of(processes):
    """In a container, nothing may collect an orphan that has ended."""
    deadline = time.monotonic() + 60
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.02)


def test_it_listens_on_loopback_alone(server):
    process, address = server
    sockets = psutil.Process(process.pid).net_connections()
    assert [one.laddr for one in sockets if one.status == "LISTEN"] == [("127.0.0.1", address.port)]


def test_the_page_needs_nothing_from_elsewhere(server):
    _, address = server
    response, page = get(address)
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    links = re.findall(r'(?:href=|src=|url\()"([^"]+)"', page.decode())
    assert len(links) == 5
    for link in (address.join(URL(link)) for link in links):
        assert link.origin() == address.origin()
        assert get(link)[0].status == 200


@pytest.mark.parametrize("path", ["/", "/ws", "/static/js/textual.js", "/" + "x" * 43 + "/", "/é"])
def test_nothing_is_served_without_the_secret(server, path):
    response, page = get(server[1].with_path(path))
    assert response.status == 403
    assert server[1].path.strip("/").encode() not in page


@pytest.mark.parametrize("headers", [{"Host": "rebound.test"}, {"Origin": "http://other.test"}])
def test_the_secret_is_not_enough_under_another_name(server, headers):
    assert get(server[1], **headers)[0].status == 403


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1"])
def test_the_socket_needs_the_matching_origin(server, origin):
    async def connect():
        async with window(server[1], origin):
            pass

    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        asyncio.run(connect())


def test_a_window_takes_keys_at_once_and_closing_it_ends_everything(server, launched):
    async def use(process, address):
        async with window(address, str(address.origin())) as socket:
            await sees(socket, "Try a sample")
            await socket.send_json(["stdin", "o"])
            await sees(socket, "More options")
            return psutil.Process(process.pid).children(recursive=True)

    with launched() as (process, address):
        assert address.path != server[1].path
        children = asyncio.run(use(process, address))
        assert process.wait(60) == 0
    assert children
    wait_for_the_end_of(children)


def test_the_application_does_not_outlive_a_killed_server(launched):
    async def use(process, address):
        async with window(address, str(address.origin())) as socket:
            await sees(socket, "Try a sample")
            children = psutil.Process(process.pid).children(recursive=True)
            process.kill()
            return children

    with launched() as running:
        children = asyncio.run(use(*running))
    wait_for_the_end_of(children)
