# Written by `edgebed compose`. `docker compose up` makes one run, in ./runs.
# `docker compose --profile watch up` also serves a live page on 127.0.0.1:8765.
x-role: &role
  image: "edgebed"
  pull_policy: "never"
  network_mode: "none"
  read_only: true
  tmpfs: ["/tmp"]
  cap_drop: ["ALL"]
  security_opt: ["no-new-privileges"]

services:
  channel:
    <<: *role
    build: "."
    pull_policy: "build"
    user: "0"
    cap_add: ["SETUID", "SETGID"]
    stop_grace_period: "20s"
    command: ["channel", "--bind=ipc:///air/channel", "--as-owner"]
    volumes: ["./runs:/work/runs", "air:/air"]
  ue-0:
    <<: *role
    command: ["ue", "--index=0", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-1:
    <<: *role
    command: ["ue", "--index=1", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-2:
    <<: *role
    command: ["ue", "--index=2", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-3:
    <<: *role
    command: ["ue", "--index=3", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-4:
    <<: *role
    command: ["ue", "--index=4", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-5:
    <<: *role
    command: ["ue", "--index=5", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-6:
    <<: *role
    command: ["ue", "--index=6", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-7:
    <<: *role
    command: ["ue", "--index=7", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-8:
    <<: *role
    command: ["ue", "--index=8", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-9:
    <<: *role
    command: ["ue", "--index=9", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-10:
    <<: *role
    command: ["ue", "--index=10", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-11:
    <<: *role
    command: ["ue", "--index=11", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-12:
    <<: *role
    command: ["ue", "--index=12", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-13:
    <<: *role
    command: ["ue", "--index=13", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  ue-14:
    <<: *role
    command: ["ue", "--index=14", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-0:
    <<: *role
    command: ["node", "--index=0", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-1:
    <<: *role
    command: ["node", "--index=1", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-2:
    <<: *role
    command: ["node", "--index=2", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-3:
    <<: *role
    command: ["node", "--index=3", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-4:
    <<: *role
    command: ["node", "--index=4", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-5:
    <<: *role
    command: ["node", "--index=5", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-6:
    <<: *role
    command: ["node", "--index=6", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-7:
    <<: *role
    command: ["node", "--index=7", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-8:
    <<: *role
    command: ["node", "--index=8", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-9:
    <<: *role
    command: ["node", "--index=9", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-10:
    <<: *role
    command: ["node", "--index=10", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-11:
    <<: *role
    command: ["node", "--index=11", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-12:
    <<: *role
    command: ["node", "--index=12", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-13:
    <<: *role
    command: ["node", "--index=13", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-14:
    <<: *role
    command: ["node", "--index=14", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-15:
    <<: *role
    command: ["node", "--index=15", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-16:
    <<: *role
    command: ["node", "--index=16", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-17:
    <<: *role
    command: ["node", "--index=17", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-18:
    <<: *role
    command: ["node", "--index=18", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-19:
    <<: *role
    command: ["node", "--index=19", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-20:
    <<: *role
    command: ["node", "--index=20", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-21:
    <<: *role
    command: ["node", "--index=21", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-22:
    <<: *role
    command: ["node", "--index=22", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-23:
    <<: *role
    command: ["node", "--index=23", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-24:
    <<: *role
    command: ["node", "--index=24", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  node-25:
    <<: *role
    command: ["node", "--index=25", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  controller:
    <<: *role
    command: ["controller", "--connect=ipc:///air/channel", "--join-s=120"]
    volumes: ["air:/air:ro"]
  watch:
    <<: *role
    profiles: ["watch"]
    network_mode: "host"
    command: ["watch", "runs", "--port=8765"]
    volumes: ["./runs:/work/runs:ro"]

volumes:
  air:
