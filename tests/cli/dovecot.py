"""A temporary Dovecot server on loopback, which reads no other configuration or mail."""

import grp
import imaplib
import os
import pwd
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PASSWORD = secrets.token_hex(8)
CONFIGURATION = """
base_dir = {root}/run
state_dir = {root}/run
log_path = {root}/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{root}/certificate.pem
ssl_key = <{root}/key.pem
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
default_login_user = {login_user}
default_internal_user = {internal_user}
default_internal_group = {internal_group}
first_valid_uid = 1
mail_location = maildir:~/Maildir:LAYOUT={layout}
mail_fsync = never
mail_max_userip_connections = 100
namespace inbox {{
  inbox = yes
  mailbox Outgone {{
    special_use = \\Sent
  }}
  mailbox Stored {{
    special_use = \\Archive
  }}
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/home/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


@dataclass
class Dovecot:
    root: Path
    layout: str
    port: int
    tls_port: int
    owner: pwd.struct_passwd

    def connect(self, user: str) -> imaplib.IMAP4:
        connection = imaplib.IMAP4("127.0.0.1", self.port)
        connection.login(user, PASSWORD)
        return connection

    def create_account(self) -> "Account":
        user = secrets.token_hex(4)
        return Account(self, user, self.root / "home" / user / "Maildir")

    def get_flags(self, secret_flag: str = "--password-command") -> list[str]:
        certificate = self.root / "certificate.pem"
        return [secret_flag, f"cat {self.root}/password", "--ca-file", str(certificate)]


@dataclass
class Account:
    server: Dovecot
    user: str
    maildir: Path
    message_count: int = 0

    def get_url(self, port: int | None = None) -> str:
        return f"imaps://{self.user}@127.0.0.1:{port or self.server.tls_port}"

    def deliver(self, folder: str, raw: bytes) -> None:
        """Writes a message into the Maildir++ directory of `folder`, as a delivery agent does."""
        owner = self.server.owner
        directory = self.maildir if folder == "INBOX" else self.maildir / f".{folder}"
        parts = [directory / part for part in ("cur", "new", "tmp")]
        for path in (self.maildir.parent, self.maildir, directory, *parts):
            if not path.exists():
                path.mkdir()
                os.chown(path, owner.pw_uid, owner.pw_gid)
        self.message_count += 1
        path = directory / "tmp" / f"{self.message_count}.host"
        path.write_bytes(raw)
        os.chown(path, owner.pw_uid, owner.pw_gid)
        path.rename(directory / "new" / path.name)


def wait_for_listener(port: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 30
    while True:
        try:
            imaplib.IMAP4("127.0.0.1", port).logout()
            return
        except (OSError, imaplib.IMAP4.error):
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


@contextmanager
def start_dovecot(layout: str = "maildir++") -> Iterator[Dovecot]:
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        root = Path(scratch)
        # Dovecot does not serve mail as root.
        is_root = os.geteuid() == 0
        owner = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
        root.chmod(0o711)
        (root / "home").mkdir()
        os.chown(root / "home", owner.pw_uid, owner.pw_gid)
        (root / "password").write_text(PASSWORD + "\n")
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
            "-out certificate.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(request.split(), cwd=root, check=True, capture_output=True)
        address = ("127.0.0.1", 0)
        with socket.create_server(address) as plain, socket.create_server(address) as tls:
            server = Dovecot(root, layout, plain.getsockname()[1], tls.getsockname()[1], owner)
        configuration = CONFIGURATION.format(
            **vars(server),
            password=PASSWORD,
            uid=owner.pw_uid,
            gid=owner.pw_gid,
            login_user="dovenull" if is_root else owner.pw_name,
            internal_user="dovecot" if is_root else owner.pw_name,
            internal_group="dovecot" if is_root else grp.getgrgid(owner.pw_gid).gr_name,
        )
        (root / "dovecot.conf").write_text(configuration)
        process = subprocess.Popen(["/usr/sbin/dovecot", "-F", "-c", root / "dovecot.conf"])
        try:
            wait_for_listener(server.port, process)
            yield server
        finally:
            process.terminate()
            process.wait()
