# The service on a cluster, for `serve deploy serve.yaml`. Deploy it again to change any of the `args`.
proxy_location: HeadOnly
http_options:
  host: 0.0.0.0
  port: 8443
  ssl_certfile: /home/ubuntu/irisray/secrets/certificate.pem
  ssl_keyfile: /home/ubuntu/irisray/secrets/key.pem
logging_config:
  enable_access_log: false
applications:
  - name: default
    route_prefix: /
    import_path: irisray.service.deployments:application
    args:
      # The password stays in PGPASSFILE, since Ray's dashboard shows these.
      gallery: postgresql://irisray@CHANGEME/eyes?sslmode=verify-full&sslrootcert=/home/ubuntu/irisray/secrets/postgresql-ca.pem
      shards: 2
      replicas: 2
      encoders: 4
      cpus: 4
      gpus: 0.25
