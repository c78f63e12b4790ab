x-locked: &locked
  read_only: true
  cap_drop: [ALL]
x-alone: &alone
  network_mode: none
  read_only: false
services:
  database:
  tool:
    <<: [*locked, *alone]
    image: example/tool:1
    user: "${UID:-5}:82"
    security_opt:
      - no-new-privileges:true
    tmpfs: /tmp
    pids_limit: 65535
    ulimits:
      nofile: { soft: 118, hard: 1024 }
    deploy:
      resources:
        limits: { memory: 256M, cpus: "1" }
    environment:
      MODEL_API_KEY:
      LOG_LEVEL: debug
    volumes:
      - .:/app
      - { type: bind, source: /var/run/docker.sock, target: /var/run/docker.sock, read_only: true }
