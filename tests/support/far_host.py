"""The remote host: files on ports 8080 and 8081, a UDP sink, and a name server for `*.example.test`."""

import os
import socket
import struct
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

ADDRESS = "192.0.2.2"


def note(hit):
    with open("hits", "a") as hits:
        hits.write(hit + "\n")


class Web(HTTPServer):
    def verify_request(self, *_):
        note(f"tcp {self.server_address[1]}")
        return True

    def server_bind(self):
        self.socket.bind(self.server_address)


def datagrams(receiver, port):
    while True:
        query, sender = receiver.recvfrom(1500)
        note(f"udp {port}")
        if port == 53:
            end = query.index(b"\0", 12) + 5
            exists = query[:end].endswith((b"\7example\4test\0\0\1\0\1", b"\7example\4test\0\0\x1c\0\1"))
            answers = [struct.pack(">HHHIH", 0xC00C, 1, 1, 5, 4) + socket.inet_aton(ADDRESS)]
            answers *= exists and query[end - 3] == 1
            header = query[:2] + struct.pack(">5H", 0x8180 if exists else 0x8183, 1, len(answers), 0, 0)
            receiver.sendto(header + query[12:end] + b"".join(answers), sender)


os.chdir(sys.argv[1])
SimpleHTTPRequestHandler.log_message = lambda *_: None
for port in (8080, 8081):
    threading.Thread(target=Web((ADDRESS, port), SimpleHTTPRequestHandler).serve_forever).start()
for port in (53, 8080):
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.bind((ADDRESS, port))
    threading.Thread(target=datagrams, args=(receiver, port)).start()
print("ready", flush=True)
