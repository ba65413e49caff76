version: "2"

run:
  timeout: 15m
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [voucherd]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - zerologlint

  exclusions:
    presets:
      # Unchecked Close, Remove and Fprint. Where a Close decides whether data was written, check it.
      - std-error-handling
    rules:
      # Test doubles and handlers have to take parameters that they do not need.
      - path: _test\.go
        linters: [revive]
        text: "^(unused-parameter|context-as-argument):"

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    rowserrcheck:
      packages: [github.com/jmoiron/sqlx]

    # Imports point toward domain, and each driver stays in the package that owns it.
    depguard:
      rules:
        domain:
          files: ["${config-path}/domain/**", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/text/width]

        api:
          files: ["${config-path}/api/**", "!$test"]
          deny:
            - {pkg: voucherd/internal/ordering, desc: &own-interfaces api reaches the rest through small interfaces of its own}
            - {pkg: voucherd/projector, desc: *own-interfaces}
            - {pkg: voucherd/redisscripts, desc: *own-interfaces}
            - {pkg: voucherd/eventstore, desc: *own-interfaces}
            - {pkg: database/sql, desc: *own-interfaces}

        examples:
          files: ["${config-path}/examples/**", "!$test"]
          deny:
            - {pkg: voucherd, desc: an example has to work when it is copied out of this module}

        nats:
          files:
            - $all
            - "!$test"
            - "!${config-path}/eventstore/jetstream/**" # the adapter
            - "!${config-path}/internal/devstack/**" # embeds the server
            - "!${config-path}/examples/**" # read the log as a user would
            - "!${config-path}/bench/**" # measures the stores directly
            - "!${config-path}/internal/testkit/rig/**" # looks behind the API, and does damage
          deny:
            - {pkg: github.com/nats-io, desc: reach the log through eventstore}

        postgres:
          files:
            - $all
            - "!$test"
            - "!${config-path}/projector/**" # owns the read model
            - "!${config-path}/examples/**" # keep tables of their own
            - "!${config-path}/internal/devstack/**" # waits for the server to answer
            - "!${config-path}/internal/testkit/**" # makes a database for each test, and looks into it
            - "!${config-path}/bench/**" # measures the stores directly
          deny:
            - {pkg: github.com/jmoiron/sqlx, desc: &through-projector reach Postgres through projector}
            - {pkg: github.com/lib/pq, desc: *through-projector}

        redis:
          files:
            - $all
            - "!$test"
            - "!${config-path}/redisscripts/**" # owns the gate
            - "!${config-path}/eventstore/redisstream/**" # the adapter for a log in Redis
            - "!${config-path}/internal/lock/**" # the lock lives in Redis
            - "!${config-path}/internal/redisconn/**" # turns a URL into a client for those three
            - "!${config-path}/internal/devstack/**" # starts the servers
            - "!${config-path}/bench/**" # measures the stores directly
            - "!${config-path}/internal/testkit/rig/**" # looks behind the API, and does damage
          deny:
            - {pkg: github.com/redis/go-redis, desc: reach the gate through redisscripts and the log through eventstore}

        testkit:
          files:
            - $all
            - "!$test"
            - "!${config-path}/bench/**" # runs on the tests' servers
            - "!${config-path}/internal/testkit/**" # its rig runs the binary for the tests
            - "!${config-path}/eventstore/internal/conformance/**" # a test suite that the adapters share
          deny:
            - {pkg: voucherd/internal/testkit, desc: it would link package testing into the product}
