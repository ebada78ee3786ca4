"""Starts a Ray node with one CPU on loopback, prints the cluster's address, and lives until it is killed.

`ray start` will not do. Even with the dashboard and usage statistics off, it starts the dashboard's
process, which asks the metadata addresses of three clouds where it is, and reports to Ray's makers.
"""

import sys

from ray._private.accelerators import get_all_accelerator_resource_names
from ray._private.node import Node
from ray._private.parameter import RayParams

SYSTEM = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 250,
}


class QuietNode(Node):
    def start_api_server(self, **options):
        pass


head_address = sys.argv[2] or None
parameters = RayParams(
    gcs_address=head_address,
    node_ip_address="127.0.0.1",
    temp_dir=sys.argv[1],
    num_cpus=1,
    # A count for each kind of accelerator keeps Ray from looking for it.
    num_gpus=0,
    resources=dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0),
    memory=2 * 10**9,
    object_store_memory=10**8,
    include_dashboard=False,
    include_log_monitor=False,
    no_monitor=True,
    _system_config=None if head_address else SYSTEM,
)
node = QuietNode(parameters, head=not head_address, spawn_reaper=False)
print(node.gcs_address, flush=True)
sys.stdin.read()
