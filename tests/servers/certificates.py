"""Makes a throwaway CA, a server certificate that it signs, and an unrelated CA."""

from pathlib import Path

from .process import run

CONFIG = """\
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
subjectAltName = DNS:localhost, IP:127.0.0.1
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
"""


def write_certificates(folder: Path) -> None:
    """Writes ca.crt, other-ca.crt, server.crt and their keys."""
    (folder / "openssl.cnf").write_text(CONFIG)

    def openssl(arguments: str) -> None:
        run(["openssl", *arguments.split()], cwd=folder)

    request = "req -config openssl.cnf -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for ca in ("ca", "other-ca"):
        files = f"-keyout {ca}.key -out {ca}.crt"
        openssl(f"{request} -x509 -days 30 -extensions ca -subj /CN=fencepost-test-{ca} {files}")
    openssl(f"{request} -subj /CN=localhost -keyout server.key -out server.csr")
    openssl(
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -set_serial 1 -days 30"
        " -extfile openssl.cnf -extensions server -out server.crt"
    )
    (folder / "server.key").chmod(0o600)
