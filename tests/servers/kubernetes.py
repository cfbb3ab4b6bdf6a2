"""The Kubernetes API server on an etcd of its own, with RBAC."""

import base64
import json
import secrets
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from .etcd import ETCD, etcd_options
from .install import KUBECTL, Package
from .ports import HOST
from .process import Node, run
from .server import Server

KUBERNETES = Package("kubernetes", ("kube-apiserver",), conda=("kubernetes-server",))
NAMESPACE = "fencepost"


class Kubernetes(Server):
    kind = "kubernetes"
    packages = (ETCD, KUBERNETES, KUBECTL)
    client = "kubectl"

    def __init__(self, *, tls: bool, password: bool, args: Sequence[str]) -> None:
        super().__init__(tls=True, password=False, args=args)
        self._token = secrets.token_hex(16)

    def _define(self) -> None:
        etcd_port, port = self._reserve_port(), self._reserve_port()
        etcd_url = f"http://{HOST}:{etcd_port}"
        options = etcd_options("etcd", etcd_url, {"etcd": self._reserve_port()})
        self._add_node("etcd", etcd_port, [self.programs["etcd"], *options])
        tokens = self.dir / "tokens.csv"
        tokens.write_text(f"{self._token},admin,1,system:masters\n")
        account_key = self.dir / "service-account.key"
        run(["openssl", "genrsa", "-out", account_key, "2048"])
        command = [
            self.programs["kube-apiserver"],
            f"--etcd-servers={etcd_url}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.cert_file}",
            f"--tls-private-key-file={self.key_file}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={account_key}",
            f"--service-account-signing-key-file={account_key}",
            f"--service-account-issuer=https://{HOST}",
            "--service-cluster-ip-range=10.0.0.0/24",
        ]
        # It stores nothing, and answers SIGTERM by waiting a minute for open watches.
        self._add_node("apiserver", port, [*command, *self.args], signal.SIGKILL)
        self.info.update(
            namespace=NAMESPACE,
            kubeconfig=str(self._write_kubeconfig(port)),
            token=self._token,
            api_url=f"https://{HOST}:{port}",
            kubectl=self.programs["kubectl"],
        )

    def _write_kubeconfig(self, port: int) -> Path:
        cluster = {
            "server": f"https://{HOST}:{port}",
            "certificate-authority-data": base64.b64encode(self.ca_file.read_bytes()).decode(),
        }
        context = {"cluster": "test", "user": "admin", "namespace": NAMESPACE}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        path = self.dir / f"kubeconfig-{port}.json"
        path.write_text(json.dumps(config, indent=2))
        return path

    def _entry_ports(self) -> list[int]:
        return [self.nodes["apiserver"].port]

    def _reset(self, node: Node) -> None:
        shutil.rmtree(self.dir / node.name, ignore_errors=True)

    def _answers(self, node: Node) -> bool:
        if node.name == "etcd":
            return "true" in self._http_get(node.port, "/health", tls=False)
        return self._http_get(node.port, "/readyz", tls=True, token=self._token) == "ok"

    def _provision(self) -> None:
        self.admin("create", "namespace", NAMESPACE)

    def _url(self, through: list[int]) -> str:
        kubeconfig = self._write_kubeconfig(through[0])
        return f"kubernetes://{NAMESPACE}?kubeconfig={quote(str(kubeconfig))}"

    def _admin(self, args: list[str], node: Node | None, stdin: str | None) -> str:
        return self._run("kubectl", f"--kubeconfig={self.info['kubeconfig']}", *args, stdin=stdin)
