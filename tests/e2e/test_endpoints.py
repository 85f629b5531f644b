"""Which pods the Service sends clients to, as pods stop, die and are cut off."""

import contextlib
import signal
import threading
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from kube import LAB, kill, lab, wait_for
from search import ClusterTest, KeepAlive

PODS = {"sakuin-0", "sakuin-1", "sakuin-2"}


@unittest.skipUnless(LAB, "needs --lab")
class Endpoints(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create("code", shards=3, replicas=1)
        self.wait_for_endpoints(PODS)

    def endpoints(self) -> set[str]:
        slices = self.kube.get("endpointslices", "--selector=kubernetes.io/service-name=sakuin")
        found = (it for one in slices["items"] for it in one["endpoints"] or [])
        return {it["targetRef"]["name"] for it in found if it["conditions"]["ready"]}

    def wait_for_endpoints(self, pods: set[str]) -> None:
        """These pods, once they are in the Service, must stay there while others leave."""
        staying = pods & self.endpoints()
        seen: list[set[str]] = []

        def matches() -> bool:
            seen.append(self.endpoints())
            return seen[-1] == pods

        wait_for(f"the Service to have {pods}", matches)
        self.assertTrue(all(staying <= it for it in seen), seen)

    def expect_to_leave(self, pod: str, staying: set[str]) -> None:
        peer = self.cluster.pod(min(staying))

        def is_silent() -> bool:
            return bool(peer.ok("GET", "/_cluster/health")["number_of_nodes"] == len(staying))

        wait_for(f"{pod} to be found silent", is_silent)
        found_silent = time.monotonic()
        self.wait_for_endpoints(staying)
        self.assertLess(time.monotonic() - found_silent, 5)

    def expect_to_fail_its_probe(self, pod: str) -> None:
        def has_failed() -> bool:
            return not self.cluster.pods()[pod]["status"]["containerStatuses"][0]["ready"]

        wait_for(f"the probe of {pod} to fail", has_failed)
        status, reason = self.cluster.pod(pod).fetch("GET", "/_health/ready")
        self.assertEqual(status, 503, reason)
        self.wait_for_endpoints(PODS - {pod})

    @contextlib.contextmanager
    def no_operator(self) -> Iterator[None]:
        self.kube.kubectl("scale", "deployment/sakuin-operator", "--replicas=0")
        selector = "--selector=app.kubernetes.io/component=operator"
        wait_for("the operator to stop", lambda: not self.kube.get("pods", selector)["items"])
        yield
        self.kube.kubectl("scale", "deployment/sakuin-operator", "--replicas=1")

    def test_no_connection_is_closed_under_a_request_as_each_pod_restarts(self) -> None:
        service, stop = self.cluster.service(), threading.Event()
        search, slow = "/code/_search?size=1", "/_cluster/health?wait_for_nodes=9&timeout=7s"
        kinds = [(search, 0.01), (search, 6), (slow, 0)]
        clients = [KeepAlive(service, *kind) for kind in kinds for _ in range(4)]

        def connect_each_time() -> None:
            while not stop.wait(0.05):
                service.ok("GET", search)

        with ThreadPoolExecutor(len(clients) + 1) as pool:
            running = [pool.submit(it.run, stop) for it in clients]
            running.append(pool.submit(connect_each_time))
            try:
                for pod in sorted(PODS):
                    self.kube.remove("pod", pod)
                    self.wait_for_endpoints(PODS)
            finally:
                stop.set()
        self.assertEqual([it.exception() for it in running], [None] * len(running))
        self.assertTrue(all(it.told_to_close for it in clients))

    def test_the_pods_of_stopped_nodes_leave_with_no_operator_and_return(self) -> None:
        staying, nodes = set(PODS), {pod: self.cluster.node_of(pod) for pod in PODS}
        with self.no_operator():
            for pod in ["sakuin-0", "sakuin-2"]:
                lab("node-stop", nodes[pod])
                staying.remove(pod)
                self.expect_to_leave(pod, staying)
            service = self.cluster.service()
            service.timeout = 2
            wait_for("kube-proxy", lambda: all(service.ok("GET", "/") for _ in range(20)))
            with ThreadPoolExecutor() as pool:
                list(pool.map(lab, ["node-start"] * 2, [nodes[it] for it in PODS - staying]))
            self.cluster.wait_for_green()
            self.wait_for_endpoints(PODS)

    def test_a_cut_off_pod_is_not_ready_and_removes_no_other(self) -> None:
        node = self.cluster.node_of("sakuin-0")
        lab("partition", node, "peers")
        self.expect_to_leave("sakuin-0", PODS - {"sakuin-0"})
        self.expect_to_fail_its_probe("sakuin-0")
        lab("heal", node)
        self.wait_for_endpoints(PODS)

    def test_a_pod_that_can_call_its_peers_but_not_be_called_is_not_ready(self) -> None:
        pod = self.cluster.pods()["sakuin-1"]
        nft = ["node-exec", pod["spec"]["nodeName"], "nft"]
        rule = f"ip daddr {pod['status']['podIP']} tcp dport 9300 drop"
        chain = f"chain policy_in {{ type filter hook forward priority 0; {rule}; }}"
        lab(*nft, f"table ip e2e {{ {chain}; }}")
        self.expect_to_leave("sakuin-1", PODS - {"sakuin-1"})
        self.expect_to_fail_its_probe("sakuin-1")
        lab(*nft, "delete table ip e2e")
        self.wait_for_endpoints(PODS)

    def test_a_frozen_pod_leaves_and_returns_when_it_wakes(self) -> None:
        pod = self.cluster.pods()["sakuin-0"]
        kill(pod, signal.SIGSTOP)
        try:
            self.expect_to_leave("sakuin-0", PODS - {"sakuin-0"})
        finally:
            kill(pod, signal.SIGCONT)
        self.wait_for_endpoints(PODS)
