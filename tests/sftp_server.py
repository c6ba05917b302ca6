"""A read-only SFTP server on loopback, for one password."""

import os
import socketserver
import threading
import uuid
from contextlib import contextmanager

import paramiko


class Files(paramiko.SFTPServerInterface):
    def stat(self, path):
        return paramiko.SFTPAttributes.from_stat(os.stat(path)) if os.path.exists(path) else paramiko.SFTP_NO_SUCH_FILE

    def list_folder(self, path):
        return [paramiko.SFTPAttributes.from_stat(entry.stat(), entry.name) for entry in os.scandir(path)]

    def open(self, path, flags, attributes):
        if not os.path.isfile(path):
            return paramiko.SFTP_NO_SUCH_FILE
        handle = paramiko.SFTPHandle()
        handle.readfile, handle.stat = open(path, "rb"), lambda: self.stat(path)  # noqa: SIM115
        return handle


@contextmanager
def serving_sftp():
    """Gives the storage options that reach it."""
    key, secret, transports = paramiko.ECDSAKey.generate(), uuid.uuid4().hex, []

    class Login(paramiko.ServerInterface):
        def check_auth_password(self, username, password):
            return paramiko.AUTH_SUCCESSFUL if password == secret else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

    def serve(connection, *_):
        transports.append(transport := paramiko.Transport(connection))
        transport.add_server_key(key)
        transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
        transport.start_server(server=Login())
        transport.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {"port": server.server_address[1], "password": secret, "allow_agent": False, "look_for_keys": False}
        finally:
            server.shutdown()
            for transport in transports:
                transport.close()
