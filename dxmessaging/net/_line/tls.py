"""A host's key pair, and how each side checks the other against the invitation.

The invitation's key is two halves: the fingerprint of the host's certificate, and a password that
a guest sends only once it has seen that certificate.
"""

from __future__ import annotations

import secrets
import ssl
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
)

HALF = 16


def fingerprint(certificate: bytes) -> bytes:
    return sha256(certificate).digest()[:HALF]


def for_host() -> tuple[ssl.SSLContext, bytes]:
    """With a new certificate, and the key of the invitation to it."""
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=host")
    any_day = datetime(2000, 1, 1)  # a guest checks the fingerprint alone
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, any_day, any_day)
    certificate = builder.sign(key, None)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
    # `ssl` reads a key only from a file, so it is written under a password that is never kept.
    password = secrets.token_hex(32).encode()
    locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        file = Path(folder, "host.pem")
        file.write_bytes(locked + certificate.public_bytes(Encoding.PEM))
        context.load_cert_chain(file, password=password)
    return context, fingerprint(certificate.public_bytes(Encoding.DER)) + secrets.token_bytes(HALF)


def for_guest() -> ssl.SSLContext:
    """No authority vouches for a host. The caller must compare its fingerprint."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
