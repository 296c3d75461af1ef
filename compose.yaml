# Put CONVOTREE_API_KEY and NEO4J_PASSWORD in .env, then: docker compose up
services:
  convotree:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      CONVOTREE_API_KEY: ${CONVOTREE_API_KEY:?choose an API key}
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?choose a password of 8 or more characters}
      CO_API_KEY: ${CO_API_KEY:-}
    volumes:
      - convotree:/data
    depends_on:
      neo4j:
        condition: service_healthy

  neo4j:
    image: neo4j:2026.08.1
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
    volumes:
      - neo4j:/data
    healthcheck:
      test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/7687"]
      interval: 5s
      start_period: 2m

volumes:
  convotree:
  neo4j:
