"""Run `ray job submit ARGUMENTS` on two nodes of one CPU each, joined by a veth pair with no route out.

Start this under `unshare --map-root-user --net`.
"""

import os
import subprocess
import sys
from contextlib import ExitStack

from servers import JOBS, RAY, wait_until

from irisray.cluster.local import private_environment

HEAD, OTHER = "10.99.0.1", "10.99.0.2"
# Ray would otherwise either refuse to join a cluster, or look for its own address by way of an outside one.
JOIN = f"""
import ray._private.ray_constants as constants, ray._private.services as services, ray.scripts.scripts as scripts
constants.ENABLE_RAY_CLUSTER, services.node_ip_address_from_perspective = True, lambda *_: "{OTHER}"
scripts.main()
"""

with private_environment() as variables, ExitStack() as stack:
    os.environ.update(variables, GLOO_SOCKET_IFNAME="link", RAY_API_SERVER_ADDRESS=f"http://{HEAD}:8265")

    def start(*command):
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(process.terminate)
        return process

    def ray_says(*arguments):
        return subprocess.run([RAY, *arguments], capture_output=True, text=True)

    holder = start("unshare", "--net", "sleep", "3600")
    wait_until(lambda: not os.path.samefile(f"/proc/{holder.pid}/ns/net", "/proc/self/ns/net"))  # noqa: PTH121
    there = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
    subprocess.run(f"ip link add name link type veth peer name link netns {holder.pid}".split(), check=True)
    for node, address in (((), HEAD), (there, OTHER)):
        script = f"ip link set lo up && ip address add {address}/24 dev link && ip link set dev link up"
        subprocess.run([*node, "sh", "-c", script], check=True)
    small = ("start", "--block", "--num-cpus=1", f"--object-store-memory={200 << 20}", "--disable-usage-stats")
    start(RAY, *small, "--head", "--port=6379", f"--node-ip-address={HEAD}", f"--dashboard-host={HEAD}")
    wait_until(lambda: not ray_says("job", "list").returncode)
    start(*there, sys.executable, "-c", JOIN, *small, f"--address={HEAD}:6379", f"--node-ip-address={OTHER}")
    wait_until(lambda: OTHER in ray_says("list", "nodes").stdout)
    sys.exit(
        subprocess.run([RAY, "job", "submit", "--working-dir", JOBS, "--", sys.executable, *sys.argv[1:]]).returncode
    )
