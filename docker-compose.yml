# Written by `edgebed compose`. `docker compose up` makes one run, in ./runs.
# `docker compose --profile watch up` also serves a live page on 127.0.0.1:8765.
x-locked-down: &id001
  image: edgebed
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges, label=disable]
services:
  channel:
    <<: *id001
    user: '0'
    cap_add: [SETUID, SETGID, CHOWN]
    stop_grace_period: 20s
    build: .
    network_mode: none
    entrypoint: [flock, --no-fork, /air, edgebed]
    command: [channel, '--bind=ipc:///air/channel', --as-owner]
    volumes:
    - ./runs:/work/runs
    - {type: bind, source: ., target: /project, read_only: true}
    - {type: bind, source: ., target: /clone, read_only: true}
    - air:/air
  ue-0:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=0, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-1:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=1, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-2:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=2, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-3:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=3, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-4:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=4, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-5:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=5, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-6:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=6, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-7:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=7, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-8:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=8, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-9:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=9, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-10:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=10, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-11:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=11, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-12:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=12, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-13:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=13, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  ue-14:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [ue, --index=14, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-0:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=0, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-1:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=1, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-2:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=2, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-3:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=3, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-4:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=4, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-5:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=5, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-6:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=6, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-7:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=7, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-8:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=8, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-9:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=9, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-10:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=10, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-11:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=11, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-12:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=12, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-13:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=13, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-14:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=14, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-15:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=15, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-16:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=16, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-17:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=17, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-18:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=18, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-19:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=19, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-20:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=20, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-21:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=21, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-22:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=22, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-23:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=23, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-24:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=24, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  node-25:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [node, --index=25, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  controller:
    <<: *id001
    network_mode: none
    depends_on: [channel]
    command: [controller, '--connect=ipc:///air/channel', --join-s=120, --in-container]
    volumes: ['air:/air:ro']
  watch:
    <<: *id001
    profiles: [watch]
    ports: ['127.0.0.1:8765:8765']
    command: [watch, runs, --port=8765, --in-container]
    volumes: ['./runs:/work/runs:ro']
volumes:
  air: {}
