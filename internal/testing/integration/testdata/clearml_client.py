"""Drives the monitor named by CLEARML_API_HOST with ClearML's own client, and prints what it reads back."""

import json
import time
from types import SimpleNamespace
from typing import Any
from unittest import mock

import psutil
from clearml import Task
from clearml.backend_api import Session
from clearml.backend_api.session.session import LoginError
from clearml.router.endpoint_telemetry import EndpointTelemetry

URL = "http://test_url"


def call(session: Session, action: str, **fields: Any) -> Any:
    """Returns a call's data, or its status and subcode if it fails."""
    response = session.send_request("serving", action, json=fields)
    reply = response.json()
    return reply["data"] if response.ok else f"{response.status_code}/{reply['meta']['result_subcode']}"


def scenario(session: Session) -> dict[str, Any]:
    for n in (1, 2):
        container = {"container_id": f"container_{n}", "endpoint_name": "e", "model_name": "m", "endpoint_url": URL}
        call(session, "register_container", **container, timeout=100, input_size=9_000_000, system_tags=None)
        call(
            session,
            "container_status_report",
            **container,
            uptime_sec=1000 * n,
            requests_num=1000 * n,
            requests_min=5 * n,
            latency_ms=100 * n,
            machine_stats={"cpu_usage": [10, 20], "memory_used": 51200},
        )
    [summary] = call(session, "get_endpoints")["endpoints"]
    del summary["last_update"]
    seen = {"summary": summary}
    seen["instances"] = [i["id"] for i in call(session, "get_endpoint_details", endpoint_url=URL)["instances"]]
    # One bucket, which starts in 1970, holds both reports whenever they were made.
    span = 2 * int(time.time())
    for metric in ("requests", "requests_min", "latency_ms", "cpu_count", "cpu_util", "ram_used"):
        query = {"from_date": 0, "to_date": span - 1, "interval": span, "metric_type": metric}
        seen[metric] = call(session, "get_endpoint_metrics_history", endpoint_url=URL, **query)["total"]["values"]
    for n in (1, 2):
        call(session, "unregister_container", container_id=f"container_{n}")
    seen["afterwards"] = call(session, "get_endpoint_details", endpoint_url=URL)
    return seen


def telemetry(session: Session) -> dict[str, Any]:
    """Runs ClearML's own reporter. It needs a task, which only a whole ClearML server can give, so one is faked."""
    machine = SimpleNamespace(_machine_stats=lambda: {"cpu_usage": psutil.cpu_percent(), "memory_used_gb": 1.5})
    task = SimpleNamespace(id="5f1c0a", _resource_monitor=machine)
    with (
        mock.patch.object(Task, "current_task", return_value=task),
        mock.patch.object(Task, "_get_default_session", return_value=session),
    ):
        reporter = EndpointTelemetry(endpoint_name="router", report_statistics=False)
        loading = [i["endpoint"] for i in call(session, "get_loading_instances")["instances"]]
        reporter.update(endpoint_url="http://router")
        reporter.on_request()
        reporter.on_response()
        reporter.container_status_report()
    [instance] = call(session, "get_endpoint_details", endpoint_url="http://router")["instances"]
    return {"loading": loading, **{field: instance[field] for field in ("requests", "cpu_count", "reference")}}


def refuses_wrong_secret() -> bool:
    try:
        Session(secret_key="wrong")
    except LoginError:
        return True
    return False


def main() -> None:
    session = Session()
    seen = {"scenario": scenario(session), "telemetry": telemetry(session), "refused": refuses_wrong_secret()}
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
