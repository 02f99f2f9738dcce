# A workload and its workspace, on a Linux host. See docs/deploying.md.
#
#   (umask 077; cat > deploy/db-url)   # type the database URL, then Ctrl-D
#   WORKSPACE=thread/42 docker compose -f deploy/compose.yaml -p thread-42 up

services:
  fsmount:
    image: fsmount
    build: {context: .., dockerfile: deploy/Dockerfile}
    command:
      - mount
      - ${WORKSPACE:?set WORKSPACE to the name of a namespace}
      - /mnt/fsmount/workspace
      - --mkdir
      - --require-db
      - --db-file=/run/secrets/db-url
      - --state-dir=/var/lib/fsmount
      - --owner=1000:1000
      - --wait=3m
      - --drain-timeout=20s
      - --db-timeout=60s
      - --listen=:9090
    secrets: [db-url]
    devices: [/dev/fuse]
    cap_add: [SYS_ADMIN]
    # Docker's default profile forbids mounting.
    security_opt: ["apparmor:unconfined"]
    volumes:
      # Mounts propagate through a folder of the host, and not through a named volume.
      - /var/lib/fsmount-compose/${COMPOSE_PROJECT_NAME}:/mnt/fsmount:rshared
      - state:/var/lib/fsmount
    healthcheck:
      test: [CMD, fsmount, status, /mnt/fsmount/workspace]
      interval: 5s
      timeout: 5s
      start_period: 200s
    restart: unless-stopped
    # The drain and the last save, with some to spare.
    stop_grace_period: 90s

  workload:
    image: debian:stable-slim
    command: [sleep, infinity]
    user: "1000:1000"
    init: true
    cap_drop: [ALL]
    working_dir: /mnt/fsmount/workspace
    environment:
      FSMOUNT_ROOT: /mnt/fsmount/workspace
    depends_on:
      fsmount: {condition: service_healthy}
    volumes:
      - /var/lib/fsmount-compose/${COMPOSE_PROJECT_NAME}:/mnt/fsmount:rslave
    healthcheck:
      # Docker does not restart an unhealthy container, so the check ends it. 65735546 is FUSE.
      test: [CMD-SHELL, 'test "$$(stat -f -c %t /proc/1/cwd/)" = 65735546 || kill 1']
      interval: 5s
    restart: unless-stopped

volumes:
  state:

secrets:
  db-url:
    file: db-url
