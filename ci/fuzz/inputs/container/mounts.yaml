services:
  tool:
    tmpfs: ["/scratch:noexec,nosuid,size=64m"]
    volumes:
      - { type: bind, source: /srv/data, target: /data, bind: { propagation: rprivate } }
      - cache:/cache:ro,nocopy
volumes: { cache: {} }
