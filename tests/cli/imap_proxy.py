"""A TLS proxy in front of the test's Dovecot, which records, alters and interrupts a session."""

import asyncio
import re
import ssl
import threading
from contextlib import suppress


class ImapProxy:
    def __init__(self, server):
        self.server = server
        self.commands = []
        self.hidden_capabilities = ()
        self.rewrite_command = self.rewrite_response = lambda line: line
        # The server completes the command with this index, but its result does not arrive.
        self.cut_index = None
        self.on_cut = lambda: None
        self.clients = []
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(server.root / "certificate.pem", server.root / "key.pem")
        self.loop = asyncio.new_event_loop()
        self.listener = self.loop.run_until_complete(
            asyncio.start_server(self.serve_client, "127.0.0.1", 0, ssl=context)
        )
        self.port = self.listener.sockets[0].getsockname()[1]
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def cut_connections(self):
        for client in self.clients:
            self.loop.call_soon_threadsafe(client.transport.abort)

    def close(self):
        self.cut_connections()
        self.loop.call_soon_threadsafe(self.listener.close)

    async def serve_client(self, client_reader, client):
        self.clients.append(client)
        server_reader, server = await asyncio.open_connection("127.0.0.1", self.server.port)

        async def forward_commands():
            with suppress(OSError):
                while line := await client_reader.readline():
                    if re.match(rb"\w+ [A-Z]+", line):
                        self.commands.append(line.split(b" ", 1)[1].strip().decode())
                    server.write(self.rewrite_command(line))
            server.close()

        forwarding = asyncio.create_task(forward_commands())
        with suppress(OSError):
            while line := await server_reader.readline():
                is_result = re.match(rb"\w+ (OK|NO|BAD) ", line)
                if is_result and len(self.commands) - 1 == self.cut_index:
                    self.on_cut()
                    break
                for name in self.hidden_capabilities if b"CAPABILITY" in line else ():
                    line = line.replace(b" " + name, b"")
                client.write(self.rewrite_response(line))
        client.transport.abort()
        await forwarding
