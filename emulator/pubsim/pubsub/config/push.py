"""Production's checks on a push config, and where a push may never go."""

from __future__ import annotations

import ipaddress
import re
import socket
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from pubsim import wire
from pubsim.core.errors import InvalidArgument, excerpt, invalid_argument
from pubsim.pubsub.context import Context

MAX_ENDPOINT_LENGTH = 8192
VERSION_ATTRIBUTE = "x-goog-version"

_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?")
_EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,255}")
_SAFE_IN_TARGET = "!$%&'()*+,/:;=?@[]"

_METADATA_NAMES = frozenset(
    (
        "metadata",
        "metadata.goog",
        "metadata.google.internal",
        "instance-data",
        "instance-data.ec2.internal",
        "metadata.tencentyun.com",
        "api.metadata.cloud.ibm.com",
    )
)
# Not all of 169.254.0.0/16: Podman's alias for the host is in it.
_METADATA_NETWORKS = tuple(
    map(
        ipaddress.ip_network,
        (
            "169.254.169.0/24",  # most clouds
            "169.254.170.0/24",  # credentials in ECS and EKS
            "169.254.0.23",  # Tencent
            "169.254.42.42",  # Scaleway
            "100.100.100.200",  # Alibaba
            "168.63.129.16",  # Azure
            "192.0.0.192",  # Oracle
            "fd00:ec2::/32",  # AWS
            "fd20:ce::254",  # Google
            "fd00:42::42",  # Scaleway
            "fd00:c1::a9fe:a9fe",  # Oracle
            "fe80::a9fe:a9fe",  # OpenStack
        ),
    )
)
# Mapped, compatible and NAT64 addresses end in an IPv4 address.
_CARRYING_IPV4 = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "::/96", "64:ff9b::/96")))


class Url(NamedTuple):
    """A push endpoint. All but `credentials` is ASCII that is safe in a request."""

    scheme: str
    host: str
    port: int
    authority: str
    target: str
    credentials: str

    @classmethod
    def parse(cls, endpoint: str) -> Url:
        """Raises ValueError."""
        if len(endpoint) > MAX_ENDPOINT_LENGTH:
            raise ValueError(f"it is longer than {MAX_ENDPOINT_LENGTH} characters")
        if " " in endpoint or not endpoint.isprintable():
            raise ValueError("it holds a space or a control character")
        parts = urlsplit(endpoint)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("a URL looks like https://example.com/push")
        host = _ascii_host(parts.hostname)
        authority = (f"[{host}]" if ":" in host else host) + ("" if parts.port is None else f":{parts.port}")
        port = (443 if parts.scheme == "https" else 80) if parts.port is None else parts.port
        target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), _SAFE_IN_TARGET)
        credentials = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else ""
        return cls(parts.scheme, host, port, authority, target, credentials)

    def __str__(self) -> str:
        """For logs, so without the two places where secrets go: credentials and query."""
        return f"{self.scheme}://{self.authority}{self.target.partition('?')[0]}"


def prepare_push(context: Context, config: wire.pubsub.Subscription) -> None:
    """Checks the push config, which is empty for other kinds."""
    push = config.push_config
    version = push.attributes.get(VERSION_ATTRIBUTE, "v1")
    if version not in ("v1", "v1beta1", "v1beta2"):
        raise InvalidArgument(
            f"Invalid push endpoint version given in push config (version={excerpt(version)})."
        )
    if not push.push_endpoint:
        push.Clear()
        return
    _check_endpoint(push.push_endpoint)
    if push.oidc_token.ByteSize():
        if not push.oidc_token.service_account_email:
            raise invalid_argument("PushConfig::oidc_token::service_account_email")
        check_service_account("oidc_token.service_account_email", push.oidc_token.service_account_email)
    else:
        push.ClearField("oidc_token")


def as_written(config: wire.pubsub.Subscription) -> wire.pubsub.Subscription:
    """Production adds the version to its answer to any update, and to the creation of a push subscription."""
    config = wire.copy(config)
    # In protobuf 5, a map's `setdefault` stores an empty value.
    attributes = config.push_config.attributes
    attributes[VERSION_ATTRIBUTE] = attributes.get(VERSION_ATTRIBUTE, "v1")
    return config


def as_read(config: wire.pubsub.Subscription) -> wire.pubsub.Subscription:
    """Production's reads show no push attributes."""
    if config.push_config.attributes:
        config = wire.copy(config)
        config.push_config.ClearField("attributes")
    return config


def invalid_endpoint(endpoint: str, reason: str) -> InvalidArgument:
    return InvalidArgument(
        f"Invalid push endpoint given (endpoint={excerpt(endpoint)}). Refer to "
        f"https://cloud.google.com/pubsub/subscriber#create for more information. Reason: {excerpt(reason)}."
    )


def check_service_account(field: str, email: str) -> None:
    if not _EMAIL.fullmatch(email):
        raise InvalidArgument(
            f"Invalid service account given ({field}={excerpt(email)}). It must be an email address."
        )


def is_metadata_host(host: str) -> bool:
    """Whether a name, or an address in any spelling, is a cloud's metadata service. Looks nothing up."""
    host = host.lower().rstrip(".")
    if host in _METADATA_NAMES:
        return True
    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    try:
        if ":" in host:
            address = ipaddress.IPv6Address(host.partition("%")[0])
        else:
            # Like resolvers, and unlike ipaddress, this reads octal, hex and short forms.
            address = ipaddress.IPv4Address(socket.inet_aton(host))
    except (OSError, ValueError):
        return False
    if any(address in network for network in _CARRYING_IPV4):
        address = ipaddress.IPv4Address(address.packed[-4:])
    return any(address in network for network in _METADATA_NETWORKS)


def _ascii_host(hostname: str) -> str:
    if ":" in hostname:
        return str(ipaddress.IPv6Address(hostname.partition("%")[0]))
    host = unquote(hostname).encode("idna").decode().lower()
    if not _HOST_NAME.fullmatch(host):
        raise ValueError("its host is neither a name nor an address")
    return host


def _check_endpoint(endpoint: str) -> None:
    try:
        url = Url.parse(endpoint)
    except ValueError as error:
        raise invalid_endpoint(endpoint, str(error)) from None
    if is_metadata_host(url.host):
        raise invalid_endpoint(endpoint, "nothing is pushed to a cloud's metadata service")
