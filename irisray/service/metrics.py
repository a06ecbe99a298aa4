"""What Prometheus reads. No label holds a name that a caller chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

SECONDS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        own: dict = {"namespace": "irisray", "registry": self.registry}
        self.requests = Counter("requests", "Requests that have ended", ["route", "status"], **own)
        self.seconds = Histogram("request_seconds", "How long they took", ["route"], buckets=SECONDS, **own)
        self.decisions = Counter("decisions", "Answers to searches", ["decision"], **own)
        self.working = Gauge("working_requests", "Requests with images that are worked on or wait", **own)
        self.templates = Gauge("templates", "Templates in each shard", ["shard"], **own)
        self.replicas = Gauge("replicas", "Running replicas of each deployment", ["deployment"], **own)
