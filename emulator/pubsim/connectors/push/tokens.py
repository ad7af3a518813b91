"""The OIDC tokens of authenticated pushes, and the key behind them, which is made on first use."""

import base64
import hashlib
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pubsim.core.deferred import Deferred, Eventually, attempt, then
from pubsim.core.runtime import Runtime
from pubsim.storage.journal import Journal

ISSUER = "https://accounts.google.com"
LIFETIME_SECONDS = 3600

_TABLE = "push_keys"
_REUSED_FOR_SECONDS = 3000
_MAX_REMEMBERED_TOKENS = 10_000


class Signer:
    """Slow to build, imports included, so it is built on a worker thread."""

    def __init__(self, private_pem: bytes | None) -> None:
        import jwt
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.asymmetric import rsa

        self._key: Any = (
            serialization.load_pem_private_key(private_pem, None, unsafe_skip_rsa_key_validation=True)
            if private_pem
            else rsa.generate_private_key(public_exponent=65537, key_size=2048)
        )
        self._encode: Callable[..., str] = jwt.encode
        self._issued: dict[tuple[str, str], tuple[int, bytes]] = {}
        self.private_pem: bytes = self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        public_key: Any = self._key.public_key()
        modulus = public_key.public_numbers().n.to_bytes(256, "big")
        self.key_id = hashlib.sha256(modulus).hexdigest()[:40]
        self.jwk = {
            "kty": "RSA",
            "alg": "RS256",
            "use": "sig",
            "kid": self.key_id,
            "n": base64.urlsafe_b64encode(modulus).rstrip(b"=").decode(),
            "e": "AQAB",
        }
        self.certificate_pem = self._certificate()

    def token(self, email: str, audience: str, now_seconds: int) -> bytes:
        issued_at, token = self._issued.get((email, audience), (0, b""))
        if now_seconds - issued_at < _REUSED_FOR_SECONDS:
            return token
        account_id = str(10**20 + int(hashlib.sha256(email.encode()).hexdigest(), 16) % 10**19)
        claims = {
            "aud": audience,
            "azp": account_id,
            "email": email,
            "email_verified": True,
            "exp": now_seconds + LIFETIME_SECONDS,
            "iat": now_seconds,
            "iss": ISSUER,
            "sub": account_id,
        }
        token = self._encode(claims, self._key, "RS256", {"kid": self.key_id}).encode()
        if len(self._issued) >= _MAX_REMEMBERED_TOKENS:
            self._issued.clear()
        self._issued[email, audience] = now_seconds, token
        return token

    def _certificate(self) -> str:
        """Google's PEM form is a certificate, and some verifiers take nothing else."""
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes, serialization

        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "pubsim push tokens")])
        builder = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=self._key.public_key(),
            serial_number=1,
            not_valid_before=datetime(2020, 1, 1),
            not_valid_after=datetime(2120, 1, 1),
        )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


class Tokens:
    """The key outlasts a reset, since verifiers cache it."""

    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal
        self._stored_pem = dict(journal.rows(_TABLE)).get("private_key")
        self._signer: Eventually[Signer] | None = None

    def signer(self) -> Eventually[Signer]:
        if self._signer is None:
            made: Eventually[Signer] = self._runtime.offload("push", lambda: Signer(self._stored_pem))
            self._signer = then(made, self._keep)
        return self._signer

    def _keep(self, signer: Signer) -> Eventually[Signer]:
        """Nobody sees a new key before it is saved, unless the disk is failing: pushes go on then."""
        if self._stored_pem:
            return signer
        self._journal.put(_TABLE, "private_key", lambda: signer.private_pem)
        kept: Deferred[Signer] = Deferred()
        attempt(
            self._journal.commit_patiently, lambda _: kept.resolve(signer), lambda _: kept.resolve(signer)
        )
        return kept
