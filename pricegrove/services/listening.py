"""Where the workspace's PostgreSQL listens and whom it lets in: loopback, and by choice others over TLS."""

import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from db.analysts.roles import Roles
from db.analysts.settings import AccessSettings
from pricegrove.services.state import LOOPBACK

OWNER = DATABASE = "pricegrove"
CERTIFICATE = "server.crt"
_KEY = "server.key"


def listening_options(access: AccessSettings, folder: Path) -> dict[str, str]:
    """Write the access rules and TLS files into `folder`, and return the server's options."""
    (folder / "pg_hba.conf").write_text(access_rules(access))
    # A socket file's path is limited to about 100 characters, which a workspace's may exceed.
    options = {"unix_socket_directories": "", "listen_addresses": LOOPBACK}
    if access.listen_address is None:
        return options
    if access.certificate and access.private_key:
        _install(folder, access.certificate.read_bytes(), access.private_key.read_bytes())
    elif not _has_certificate_for(folder, _names(access)):
        _install(folder, *_self_signed(_names(access)))
    # 0.0.0.0 includes loopback, and the two cannot both be bound.
    covers_loopback = str(access.listen_address) in ("0.0.0.0", LOOPBACK)
    return options | {
        "listen_addresses": f"{access.listen_address}" + ("" if covers_loopback else f",{LOOPBACK}"),
        "ssl": "on",
        "ssl_cert_file": f"../{CERTIFICATE}",
        "ssl_key_file": f"../{_KEY}",
    }


def access_rules(access: AccessSettings) -> str:
    """The first rule that matches decides: the owner never logs in from elsewhere, others only with TLS."""
    roles = Roles(DATABASE)
    local = f"{LOOPBACK}/32 scram-sha-256"
    rules = [
        f"host all {OWNER} {local}",
        f"host all {OWNER} all reject",
        "host postgres,template1 all all reject",
        f"host {DATABASE} {roles.reader} {local}",
        *(f"hostssl {DATABASE} +{roles.group} {network} scram-sha-256" for network in access.allow_from),
        *([] if access.allow_from else [f"host all all {local}"]),
    ]
    return "\n".join(rules) + "\n"


def describe(access: AccessSettings) -> str:
    """Changes whenever the server must restart to follow the settings."""
    renewed = access.certificate and access.certificate.stat().st_mtime
    fields = {"port", "listen_address", "allow_from", "host_name", "certificate", "private_key"}
    return f"{access.model_dump_json(include=fields)} {renewed}"


def public_host(access: AccessSettings) -> str:
    """The name by which analysts reach the database."""
    if access.listen_address is None:
        return LOOPBACK
    everywhere = access.listen_address.is_unspecified
    return access.host_name or (socket.gethostname() if everywhere else str(access.listen_address))


def _names(access: AccessSettings) -> set[str]:
    return {public_host(access), LOOPBACK, "localhost"}


def _install(folder: Path, certificate: bytes, key: bytes) -> None:
    (folder / _KEY).touch(mode=0o600)
    (folder / _KEY).write_bytes(key)
    (folder / CERTIFICATE).write_bytes(certificate)


def _has_certificate_for(folder: Path, names: set[str]) -> bool:
    """Analysts pin the certificate, so it is kept for as long as it serves."""
    from cryptography import x509

    if not (folder / CERTIFICATE).exists():
        return False
    certificate = x509.load_pem_x509_certificate((folder / CERTIFICATE).read_bytes())
    covered = {
        name
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value.get_values_for_type(x509.DNSName)
    }
    return names <= covered and certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(days=30)


def _self_signed(names: set[str]) -> tuple[bytes, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    alternatives: list[x509.GeneralName] = [x509.DNSName(name) for name in sorted(names)]
    for name in sorted(names):
        with suppress(ValueError):
            alternatives.append(x509.IPAddress(ip_address(name)))
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "pricegrove")])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), private
