"""A server of lines, which passes each on to the next server if it has one.

    node.py serve LISTEN [NEXT]     node.py proxy LISTEN NEXT     node.py ask ADDRESS LINE

An address is tcp:HOST:PORT, tls:HOST:PORT, udp:HOST:PORT or unix:PATH. A line is a number of hops
and a word. The server that it reaches with 0 answers, or crashes if the word is `die`. The first
server crashes if the answer has `poison`, and any does when it loses the next.
"""

import os
import select
import socket
import ssl
import sys
import threading
import time


def parse(address):
    scheme, _, rest = address.partition(":")
    if scheme == "unix":
        return scheme, socket.socket(socket.AF_UNIX), rest
    host, _, port = rest.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    kind = socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM
    return scheme, socket.socket(family, kind), (host, int(port))


def connect(address):
    while True:
        scheme, peer, place = parse(address)
        if peer.connect_ex(place) == 0:
            break
        peer.close()
        time.sleep(0.02)
    if scheme != "tls":
        return peer
    return ssl.create_default_context(cafile="cert.pem").wrap_socket(
        peer, server_hostname="node"
    )


def listen(address):
    scheme, listener, place = parse(address)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(place)
    if scheme != "udp":
        listener.listen()
    print("listening", flush=True)
    if scheme != "tls":
        return listener
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    return context.wrap_socket(listener, server_side=True)


def answer(line, following, idle):
    hops, word, *passed = line.decode().split()
    if hops == "0":
        if word == "die":
            os.abort()
        return f"{socket.gethostname()} answers {word} at {time.time_ns()}\n".encode()
    peer = idle.pop() if idle else connect(following)
    try:
        peer.sendall(f"{int(hops) - 1} {word} passed\n".encode())
        reply = peer.recv(4096)
    except OSError:
        reply = b""
    if not reply or (b"poison" in reply and not passed):
        os.abort()
    idle.append(peer)
    return reply


def serve(address, following=None):
    listener, idle = listen(address), []

    def talk(client):
        while line := client.recv(4096):
            client.sendall(answer(line, following, idle))

    while listener.type == socket.SOCK_DGRAM:
        line, sender = listener.recvfrom(4096)
        listener.sendto(answer(line, following, idle), sender)
    while True:
        threading.Thread(target=talk, args=[listener.accept()[0]], daemon=True).start()


def proxy(address, following):
    """Greets the next server first, so that not even the offsets agree on its two sides."""
    listener = listen(address)
    while True:
        ends = [listener.accept()[0], connect(following)]
        ends[1].sendall(b"0 greeting\n")
        ends[1].recv(4096)
        while data := (end := select.select(ends, [], [])[0][0]).recv(4096):
            ends[1 - ends.index(end)].sendall(data)


def ask(address, line):
    peer = connect(address)
    peer.sendall(f"{line}\n".encode())
    sys.stdout.buffer.write(peer.recv(4096))


{"serve": serve, "proxy": proxy, "ask": ask}[sys.argv[1]](*sys.argv[2:])
