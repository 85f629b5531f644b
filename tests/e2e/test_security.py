"""TLS and authentication by default, RBAC, network policy, and certificate rotation."""

import json
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from kube import ROOT, run, wait_for
from search import Client, Cluster, ClusterTest, Writer, corpus, team

END = "-----END CERTIFICATE-----\n"


def certificates(pem: str) -> list[str]:
    return [part + END for part in pem.split(END)[:-1]]


def changed(client: Client, **access: Any) -> Client:
    return Client(client.url, client.timeout, replace(client.access, **access))


def accepts(client: Client) -> bool:
    try:
        client.connect().close()
    except ssl.SSLCertVerificationError:
        return False
    return True


def seconds_left(client: Client) -> float:
    with client.connect() as connection:
        assert isinstance(connection, ssl.SSLSocket)
        expiry = (connection.getpeercert() or {})["notAfter"]
    return ssl.cert_time_to_seconds(str(expiry)) - time.time()


class Security(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def verify(self, authority: str, name: str = "localhost") -> None:
        """Verifies the pods' certificate with OpenSSL."""
        (self.folder / "ca").write_text(authority)
        (self.folder / "chain").write_text(self.kube.secret("sakuin-node-tls")["tls.crt"])
        trust = ["-CAfile", f"{self.folder}/ca", "-untrusted", f"{self.folder}/chain"]
        for purpose in ("sslserver", "sslclient"):
            checks = ["-x509_strict", "-purpose", purpose, "-verify_hostname", name]
            run("openssl", "verify", *checks, *trust, f"{self.folder}/chain")
        for file in ("ca", "chain"):
            text = run("openssl", "x509", "-noout", "-text", "-in", f"{self.folder}/{file}")
            self.assertIn("P-256", text, "handshakes on other curves are slower")

    def test_a_plain_install_needs_tls_and_a_password_and_its_notes_give_access(self) -> None:
        self.cluster.create("code")
        admin = self.cluster.pod("sakuin-0")
        self.assertEqual(changed(admin, user=None).send("GET", "/")[0], 401)
        self.assertEqual(changed(admin, authorities=None).send("GET", "/")[0], 400)
        self.assertEqual(list(self.kube.secret("sakuin-ca")), ["ca.crt"])
        for name in ("localhost", "sakuin", "sakuin.e2e", "sakuin.e2e.svc.cluster.local"):
            self.verify(self.kube.secret("sakuin-ca")["ca.crt"], name)

        notes = self.kube.helm("get", "notes", "sakuin").split("From outside:\n\n")[1]
        script = "trap 'kill $!' EXIT\n" + notes.split("\n\n")[0]
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.folder, capture_output=True, timeout=120, check=True
        )
        self.assertIn(b" code ", done.stdout)

        password = self.kube.secret("sakuin-admin")["password"]
        shown = self.kube.kubectl("logs", "--selector=app.kubernetes.io/name=sakuin", "--tail=-1")
        shown += self.kube.kubectl("get", "sakuin,events,pods,statefulsets", "--output=yaml")
        self.assertFalse(password in shown or "PRIVATE KEY" in shown)

    def test_a_pods_account_can_read_no_secret_and_run_nothing(self) -> None:
        account = "--as=system:serviceaccount:e2e:sakuin-shard-server"

        def can(*what: str) -> bool:
            command = ["kubectl", "auth", "can-i", "--namespace=e2e", account, *what]
            return subprocess.run(command, capture_output=True, check=False).returncode == 0

        self.assertTrue(can("create", "searchindices"))
        for what in ("get secrets", "create pods", "update searchclusters", "list nodes"):
            self.assertFalse(can(*what.split()), what)
        self.assertTrue(can("update", "pods/sakuin-0", "--subresource=status"))
        for what in ("update pods/other --subresource=status", "update pods/sakuin-0"):
            self.assertFalse(can(*what.split()), what)

    def test_users_come_from_a_secret_with_no_restart(self) -> None:
        self.cluster.create("code")
        entry = "{password: first, roles: [{indices: [code], rights: [read]}]}"
        self.kube.put_secret("sakuin-users", {"reader": entry})
        # Changing the pod makes the kubelet refresh its mounted Secrets at once.
        self.kube.kubectl("annotate", "--overwrite", "pod/sakuin-0", f"seen={time.time()}")
        reader = changed(self.cluster.pod("sakuin-0"), user="reader:first")
        self.assertEqual(wait_for("the user", lambda: reader.documents("code")), corpus())
        self.assertEqual(reader.send("PUT", "/code/_doc/1", {})[0], 403)

    def test_the_authority_is_rotated_under_load_with_no_failed_request(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        clients = [self.cluster.pod(name) for name in self.cluster.pods()]
        [old] = certificates(self.kube.secret("sakuin-ca")["ca.crt"])
        before = {
            name: pod["status"]["containerStatuses"] for name, pod in self.cluster.pods().items()
        }

        searches: list[tuple[int, Any]] = []

        def bundle() -> list[str]:
            return certificates(self.kube.secret("sakuin-ca")["ca.crt"])

        def accepted(authority: str) -> set[bool]:
            searches.extend(it.send("GET", "/code/_count") for it in clients)
            return {accepts(changed(client, authorities=authority)) for client in clients}

        with ExitStack() as stack:
            writers = [stack.enter_context(Writer(client, "code")) for client in clients]
            self.kube.patch("searchcluster/sakuin", security={"caGeneration": 1})
            new, kept = wait_for(
                "both authorities", lambda: it if len(it := bundle()) == 2 else None
            )
            self.assertEqual(kept, old)
            self.verify(old)
            self.verify(new)
            wait_for("the new certificate", lambda: accepted(new) == {True})

            del self.cluster.access
            for client in clients:
                client.access = self.cluster.access
            self.kube.patch("searchcluster/sakuin", security={"caOverlapSeconds": 0})
            wait_for("the old authority to go", lambda: bundle() == [new])
            wait_for("the pods to drop it", lambda: accepted(old) == {False})
            for writer in writers:
                writer.wait_for_more()

        for writer in writers:
            self.assertEqual((writer.failures, writer.lost(clients[0])), ([], []))
        self.assertEqual([it for it in searches if it[0] != 200 or it[1]["_shards"]["failed"]], [])
        self.cluster.wait_for_green()
        after = {
            name: pod["status"]["containerStatuses"] for name, pod in self.cluster.pods().items()
        }
        self.assertEqual(after, before)

    def test_a_certificate_that_expired_with_the_operator_away_is_renewed(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        client, first = self.cluster.pod("sakuin-0"), self.kube.secret("sakuin-node-tls")
        self.kube.patch("searchcluster/sakuin", security={"certificateSeconds": 10})
        wait_for("a short certificate", lambda: self.kube.secret("sakuin-node-tls") != first)
        self.kube.kubectl("scale", "deployment/sakuin-operator", "--replicas=0")
        wait_for("it to expire", lambda: not accepts(client))

        self.kube.patch("searchcluster/sakuin", security={"certificateSeconds": 86400})
        self.kube.kubectl("scale", "deployment/sakuin-operator", "--replicas=1")
        # Until it has accepted the edit, the operator may issue one more short certificate.
        pods = [self.cluster.pod(name) for name in self.cluster.pods()]
        wait_for("a long certificate", lambda: all(seconds_left(pod) > 3600 for pod in pods))
        self.cluster.wait_for_green()
        self.cluster.expect_everywhere("code", corpus())

    def test_a_team_brings_its_own_certificate_and_password(self) -> None:
        def make(name: str, *options: str) -> str:
            files = ["-keyout", f"{self.folder}/{name}.key", "-out", f"{self.folder}/{name}.crt"]
            request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
            run("openssl", *request, *files, *options)
            return (self.folder / f"{name}.crt").read_text()

        authority = make("ca", "-addext", "keyUsage=critical,keyCertSign")
        certificate = make(
            "tls",
            *("-CA", f"{self.folder}/ca.crt", "-CAkey", f"{self.folder}/ca.key"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", "subjectAltName=DNS:own.e2e-team.svc"),
        )
        theirs, key = Cluster(team(), "own"), (self.folder / "tls.key").read_text()
        team().put_secret("own-tls", {"tls.crt": certificate, "tls.key": key, "ca.crt": authority})
        team().put_secret("own-admin", {"password": "chosen"})
        security = {"tlsSecret": "own-tls", "peerTlsSecret": "own-tls"}
        limits = {"http.max_content_length": "1kb"}
        team().apply("SearchCluster", "own", pods={"min": 2}, security=security, limits=limits)
        theirs.wait_for_pods(2)
        theirs.wait_for_green()
        self.assertEqual(
            (theirs.access.authorities, theirs.access.user), (authority, "admin:chosen")
        )
        self.assertEqual(theirs.pod("own-0").send("POST", "/_search", " " * 1025)[0], 413)
        team().remove("searchcluster", "own")
        wait_for("their pods to go", lambda: not theirs.pods())

    def test_a_mesh_can_take_over_tls_and_authentication(self) -> None:
        theirs = Cluster(team(), "meshed")
        team().apply("SearchCluster", "meshed", security={"tls": False, "authentication": False})
        theirs.wait_for_pods(1)
        client = theirs.pod("meshed-0")
        self.assertEqual((client.access.authorities, client.access.user), (None, None))
        self.assertEqual(client.ok("GET", "/")["cluster_name"], "meshed")
        with self.assertRaisesRegex(AssertionError, "tls cannot be changed"):
            team().patch("searchcluster/meshed", security={"tls": True})
        team().remove("searchcluster", "meshed")
        wait_for("their pods to go", lambda: not theirs.pods())

    def test_the_network_policy_keeps_the_port_for_peers_to_the_pods(self) -> None:
        def rules(*values: str) -> Any:
            chart = ["template", "sakuin", str(ROOT / "charts/sakuin"), *values]
            only = ["--set=networkPolicy.enabled=true", "--show-only=templates/network-policy.yaml"]
            create = ["create", "--dry-run=server", "--filename=-", "--output=json"]
            policy = json.loads(self.kube.kubectl(*create, stdin=self.kube.helm(*chart, *only)))
            return {it["ports"][0]["port"]: it["from"] for it in policy["spec"]["ingress"]}

        peers = [{"podSelector": {"matchLabels": {"sakuin.dev/cluster": "sakuin"}}}]
        self.assertEqual(rules(), {9300: peers, 9200: [{"podSelector": {}}]})
        self.assertEqual(rules("--set-json=networkPolicy.clients=[]"), {9300: peers})
