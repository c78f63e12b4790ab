services:
  tool:
    tmpfs: ["/scratch:    volumes:
      - { type: bind, source: /srv/data, target: /data, bind: { propagation: rprivate } }
   noexec,nosuid,size=101"]
    volumes:
      - { type: bind, source: /srv/data, target: /data, bind: { propagation: rprivate } }
      - cache:/cache:ro,nocopy
volumes: { cache: {} }
