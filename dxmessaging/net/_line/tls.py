"""TLS, and how each side checks the other against the invitation.

The invitation's key is two halves: the fingerprint of the host's certificate, and a password that
a guest sends only once it has seen that certificate. Python's own `ssl` would need the host's key
in a file, and does not load in a game that Panda3D has frozen for Linux on Arm.
"""

from __future__ import annotations

import hmac
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from OpenSSL import SSL

HALF_KEY, SEED_BYTES = 16, 32
_RECORD_BYTES, _MOST_AT_ONCE = 2**14, 2**17


def _context() -> SSL.Context:
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_min_proto_version(SSL.TLS1_3_VERSION)
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    return context


def _fingerprint(certificate: x509.Certificate | None) -> bytes:
    return certificate.fingerprint(SHA256())[:HALF_KEY] if certificate else b""


class Identity:
    """A host's certificate and the `key` for its invitation, which both follow from one seed."""

    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self.public_name = self.sign(b"name")[:8].hex()
        """Tells this identity's saves from another's. It gives nothing of the seed away."""
        # Ed25519 signs without chance, so one seed always gives the same certificate.
        private = Ed25519PrivateKey.from_private_bytes(self.sign(b"certificate"))
        name = x509.Name.from_rfc4514_string("CN=host")
        # The dates do not matter, because a guest checks only the fingerprint.
        any_day = datetime(2000, 1, 1)
        builder = x509.CertificateBuilder(name, name, private.public_key(), 1, any_day, any_day)
        certificate = builder.sign(private, None)
        self.context = _context()
        self.context.use_certificate(certificate)
        self.context.use_privatekey(private)
        self.key = _fingerprint(certificate) + self.sign(b"password")[:HALF_KEY]

    def sign(self, data: bytes) -> bytes:
        return hmac.digest(self._seed, data, "sha256")


class TlsSession:
    """One connection's TLS, with no socket of its own. A guest passes no identity."""

    def __init__(self, identity: Identity | None) -> None:
        self._tls = SSL.Connection(identity.context if identity else _context(), None)
        if identity:
            self._tls.set_accept_state()
        else:
            self._tls.set_connect_state()
        self.has_shaken_hands = False

    @property
    def fingerprint(self) -> bytes:
        """The host's fingerprint. No authority vouches for the host, so a guest must compare it."""
        return _fingerprint(self._tls.get_peer_certificate(as_cryptography=True))

    def decrypt(self, raw: bytes) -> bytes:
        """Go on with the handshake, and decrypt. Raises ConnectionError if `raw` is not TLS."""
        parts = []
        try:
            if raw:
                self._tls.bio_write(raw)
            if not self.has_shaken_hands:
                self._tls.do_handshake()
                self.has_shaken_hands = True
            while True:
                parts.append(self._tls.recv(_RECORD_BYTES))
        except SSL.WantReadError:
            return b"".join(parts)
        except SSL.Error as error:
            raise ConnectionError(error) from None

    def encrypt(self, plain: bytes) -> bytes:
        """The bytes to send: whatever the handshake has to say, and then `plain` encrypted."""
        parts: list[bytes] = []
        try:
            if plain:
                self._tls.sendall(plain)
            while not parts or len(parts[-1]) == _MOST_AT_ONCE:
                parts.append(self._tls.bio_read(_MOST_AT_ONCE))
        except SSL.WantReadError:
            pass
        except SSL.Error as error:
            raise ConnectionError(error) from None
        return b"".join(parts)
