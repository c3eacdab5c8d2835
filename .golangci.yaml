version: "2"
run:
  build-tags: [long]
linters:
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        # The decision does no I/O, and the checks' vocabulary depends on no subject.
        gate:
          files: ["**/internal/gate/*.go", "**/internal/check/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, fmt, maps, regexp, slices, strings, time, unicode, nodegate/internal/check$, nodegate/internal/clock$]
        # Plumbing knows nothing of holds.
        plumbing:
          files: ["**/internal/{clock,fetch,hostfs,kube,lazy,unit,worker}/*.go", "!$test"]
          <<: &only {list-mode: lax, deny: [{pkg: nodegate/, desc: see the map in docs/contributing.md}]}
          allow: [nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/lazy$, nodegate/internal/worker$]
        config:
          files: ["**/internal/config/*.go", "!$test"]
          <<: *only
          allow: [nodegate/internal/check$, nodegate/internal/hostfs$, nodegate/internal/lazy$,
            nodegate/internal/providerid/provider$]
        telemetry:
          files: ["**/internal/telemetry/*.go", "!$test"]
          <<: *only
          allow: [nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/config$,
            nodegate/internal/gate$, nodegate/internal/hostfs$, nodegate/internal/kube$, nodegate/internal/lazy$]
        state:
          files: ["**/internal/state/*.go", "!$test"]
          <<: *only
          allow: [nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/config$,
            nodegate/internal/gate$, nodegate/internal/health$, nodegate/internal/hostfs$,
            nodegate/internal/telemetry$]
        # A subject imports another only where it says so here. None imports the loop, a platform or doctor's rules.
        health:
          files: ["**/internal/health/*.go", "!$test"]
          <<: *only
          allow: [nodegate/internal/fetch$,
            nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/worker$,
            nodegate/internal/config$, nodegate/internal/gate$]
        custom:
          files: ["**/internal/health/custom/*.go", "!$test"]
          <<: *only
          allow: [nodegate/internal/fetch$,
            nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/unit$, nodegate/internal/worker$,
            nodegate/internal/config$, nodegate/internal/cni$, nodegate/internal/node$,
            nodegate/internal/doctor/redact$]
        cni:
          files: ["**/internal/cni/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/fetch$,
            nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/lazy$, nodegate/internal/unit$, nodegate/internal/worker$,
            nodegate/internal/config$, nodegate/internal/gate$, nodegate/internal/cni$, nodegate/internal/cni/latch$,
            nodegate/internal/doctor/redact$]
        stuck:
          files: ["**/internal/stuck/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/unit$, nodegate/internal/worker$,
            nodegate/internal/cni$, nodegate/internal/cni/trial$, nodegate/internal/doctor/redact$]
        node:
          files: ["**/internal/node/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/kube$,
            nodegate/internal/worker$, nodegate/internal/gate$, nodegate/internal/state$,
            nodegate/internal/telemetry$]
        providerid:
          files: ["**/internal/providerid/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/fetch$,
            nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/worker$, nodegate/internal/node$,
            nodegate/internal/providerid/provider$, nodegate/internal/providerid/record$]
        byoh:
          files: ["**/internal/byoh/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/worker$, nodegate/internal/byoh$,
            nodegate/internal/config$, nodegate/internal/gate$, nodegate/internal/telemetry$]
        register:
          files: ["**/internal/register/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/fetch$,
            nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/unit$, nodegate/internal/config$,
            nodegate/internal/gate$, nodegate/internal/health$, nodegate/internal/node$,
            nodegate/internal/providerid$, nodegate/internal/providerid/provider$, nodegate/internal/register$]
        doctor:
          files: ["**/internal/doctor/**", "!$test"]
          <<: *only
          allow: [nodegate/internal/fetch$,
            nodegate/internal/check$, nodegate/internal/clock$, nodegate/internal/hostfs$,
            nodegate/internal/kube$, nodegate/internal/lazy$, nodegate/internal/unit$, nodegate/internal/cni$,
            nodegate/internal/cni/trial$, nodegate/internal/stuck$,
            nodegate/internal/config$, nodegate/internal/doctor$, nodegate/internal/doctor/redact$,
            nodegate/internal/gate$, nodegate/internal/health$, nodegate/internal/node$,
            nodegate/internal/register$, nodegate/internal/telemetry$]
        # Only the command chooses a platform.
        agent:
          files: ["**/internal/agent/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: nodegate/internal/register/, desc: go through register.Reader and register.Starter}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
