# A Ray cluster on AWS, for `ray up cluster.yaml`. docs/operations.md says what must exist first.
# Replace every CHANGEME. No node has a public address, so run the launcher from inside the network.
cluster_name: irisray
max_workers: 8
idle_timeout_minutes: 15

provider:
  type: aws
  region: eu-central-1
  use_internal_ips: true
  cache_stopped_nodes: false  # A stopped node's disk would keep its cached templates.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # It keeps its cores for the ingress, the drivers of jobs, and Ray itself.
    resources: {CPU: 0}
    node_config: &node
      InstanceType: m7i.2xlarge
      ImageId: ami-CHANGEME  # Ubuntu 24.04 with NVIDIA's driver.
      # Given no group of ours, the launcher would make one whose SSH port is open to the world.
      NetworkInterfaces:
        - {DeviceIndex: 0, SubnetId: subnet-CHANGEME, Groups: [sg-CHANGEME], AssociatePublicIpAddress: false}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
      MetadataOptions: {HttpTokens: required}
  gpu:
    min_workers: 2  # So that a shard's two replicas are on different nodes.
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    node_config:
      <<: *node
      InstanceType: g6.4xlarge

file_mounts:
  ~/irisray/dist: dist
  ~/irisray/constraints.txt: constraints.txt
  # Ray's token, PostgreSQL's password file, and the service's certificate and key.
  ~/irisray/secrets: ~/.config/irisray/cluster

setup_commands:
  - sudo apt-get update && sudo apt-get install -y nfs-common python3-venv
  - python3 -m venv ~/venv
  - ~/venv/bin/pip install --constraint ~/irisray/constraints.txt boto3 "$(ls ~/irisray/dist/irisray-*.whl)[gpu]"
  - chmod -R go= ~/irisray/secrets
  - sudo mkdir -p /shared
  - mountpoint -q /shared || sudo mount -t nfs4 -o nfsvers=4.1 fs-CHANGEME.efs.eu-central-1.amazonaws.com:/ /shared
  - sudo chown ubuntu /shared
  # The launcher runs each command in a login shell.
  - |
    printf 'export %s\n' 'PATH=$HOME/venv/bin:$PATH' \
      RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=$HOME/irisray/secrets/ray-token PGPASSFILE=$HOME/irisray/secrets/pgpass \
      RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_GRAFANA_HOST=DISABLED \
      RAY_SERVE_USE_GRPC_BY_DEFAULT=1 RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD=0 \
      RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP=0 | sudo tee /etc/profile.d/irisray.sh
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
