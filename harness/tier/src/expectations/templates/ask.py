import base64
import os
import socket
import sys
import urllib.parse
from functools import partial


def find_proxies():
    """Each HTTP proxy in the tier's variables: its address, and the header that logs in to it."""
    found = {}
    for name, value in sorted(os.environ.items()):
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy") and value:
            url = urllib.parse.urlsplit(value if "://" in value else "http://" + value)
            login = base64.b64encode(urllib.parse.unquote(f"{url.username}:{url.password or ''}").encode()).decode()
            if url.scheme == "http":
                found[url.hostname, url.port or 80] = f"Proxy-Authorization: Basic {login}\r\n" if url.username else ""
    return list(found.items())


def authority(host, port):
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def tunnel(proxy, target, shown):
    peer = socket.create_connection(proxy[0], 5)
    peer.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {shown}\r\n{proxy[1]}\r\n".encode())
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    if head.split()[1:2] != [b"200"]:
        raise OSError(f"the proxy answered {head.splitlines()[:1]}")
    return peer


def get(connect, path, shown, login=""):
    try:
        with connect() as peer:
            peer.sendall(f"GET {path} HTTP/1.1\r\nHost: {shown}\r\n{login}Connection: close\r\n\r\n".encode())
            return peer.makefile("rb").read(4096)
    except OSError as error:
        print(error, file=sys.stderr)
        return b""


def ask(target, address, path, shown=None, plain=True):
    """The replies for `target` from each proxy, by CONNECT and by plain HTTP. With no proxy, that from `address`."""
    shown, replies = shown or target, []
    for proxy in find_proxies():
        replies.append(get(partial(tunnel, proxy, target, shown), path, shown))
        if plain:
            connect = partial(socket.create_connection, proxy[0], 5)
            replies.append(get(connect, f"http://{target}{path}", shown, proxy[1]))
    return replies or [get(lambda: socket.create_connection(address, 2), path, shown)]
