"""etcd, as one node or a cluster of three."""

import json
import secrets
import shutil

from .errors import ServerError
from .install import Package
from .ports import HOST
from .process import Node, wait_for
from .server import Server

ETCD = Package("etcd", ("etcd", "etcdctl"), ("etcd",), ("etcd-server", "etcd-client"))
ROOT_PASSWORD = secrets.token_hex(8)


def etcd_options(name: str, client_url: str, peer_ports: dict[str, int]) -> list[str]:
    """Returns the options of one member, which keeps its data in the folder of its name."""
    peers = {peer: f"http://{HOST}:{port}" for peer, port in peer_ports.items()}
    return [
        f"--name={name}",
        f"--data-dir={name}",
        f"--listen-client-urls={client_url}",
        f"--advertise-client-urls={client_url}",
        f"--listen-peer-urls={peers[name]}",
        f"--initial-advertise-peer-urls={peers[name]}",
        f"--initial-cluster={','.join(f'{peer}={url}' for peer, url in peers.items())}",
    ]


class Etcd(Server):
    kind = "etcd"
    packages = (ETCD,)
    client = "etcdctl"
    members: tuple[str, ...] = ("server",)
    starts_together = True

    def _define(self) -> None:
        peer_ports = {name: self._reserve_port() for name in self.members}
        for name in self.members:
            port = self._reserve_port()
            options = [*etcd_options(name, self._endpoint(port), peer_ports), "--bcrypt-cost=4"]
            if self.tls:
                options += [f"--cert-file={self.cert_file}", f"--key-file={self.key_file}"]
            self._add_node(name, port, [self.programs["etcd"], *options, *self.args])

    def _endpoint(self, port: int) -> str:
        return f"{'https' if self.tls else 'http'}://{HOST}:{port}"

    def _awake(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.awake]

    def _reset(self, node: Node) -> None:
        shutil.rmtree(self.dir / node.name, ignore_errors=True)

    def _answers(self, node: Node) -> bool:
        if len(self._awake()) <= len(self.nodes) // 2:
            return True  # Without a quorum it can do no more than listen.
        return "true" in self._http_get(node.port, "/health", tls=self.tls)

    def _provision(self) -> None:
        if self.password:
            self.admin("user", "add", f"root:{ROOT_PASSWORD}")
            self.admin("user", "add", f"{self.user}:{self.password}")
            for name in ("root", self.user):
                self.admin("role", "add", name)
                self.admin("user", "grant-role", name, name)
            self.admin("role", "grant-permission", self.user, "--prefix", "readwrite", "")
            self.admin("auth", "enable")

    def _url(self, through: list[int]) -> str:
        scheme = "etcds" if self.tls else "etcd"
        return f"{scheme}://{self._authority(through)}{self._tls_query('cacert')}"

    def _admin(self, args: list[str], node: Node | None, stdin: str | None) -> str:
        nodes = [node] if node else self._awake()
        if not nodes:
            raise ServerError("no etcd node is up")
        endpoints = ",".join(self._endpoint(each.port) for each in nodes)
        options = [f"--endpoints={endpoints}", "--dial-timeout=30s", "--command-timeout=60s"]
        if self.tls:
            options.append(f"--cacert={self.ca_file}")
            options += [f"--cert={self.cert_file}", f"--key={self.key_file}"]
        if self.password:
            options.append(f"--user=root:{ROOT_PASSWORD}")
        return self._run("etcdctl", *options, *args, stdin=stdin)


class EtcdCluster(Etcd):
    kind = "etcd-cluster"
    members = ("node0", "node1", "node2")

    def leader(self) -> str:
        def sole_leader() -> str | None:
            leaders = [
                node.name
                for node in self._awake()
                if "\netcd_server_is_leader 1"
                in self._http_get(node.port, "/metrics", tls=self.tls)
            ]
            return leaders[0] if len(leaders) == 1 else None

        return wait_for("etcd to elect a leader", sole_leader)

    def failover(self, graceful: bool = False) -> str:
        if len(self._awake()) < (2 if graceful else 3):
            raise ServerError("a failover would leave etcd without a quorum")
        old = self.leader()
        if graceful:
            heirs = {node.name for node in self._awake()} - {old}
            members = json.loads(self.admin("member", "list", "-w", "json"))["members"]
            heir = next(member["ID"] for member in members if member["name"] in heirs)
            self.admin("move-leader", f"{heir:x}", node=old)
        else:
            self.kill(old)
        wait_for("a new etcd leader", lambda: self.leader() != old)
        return old
