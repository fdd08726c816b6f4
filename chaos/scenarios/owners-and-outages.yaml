name: postgres-away
about: PostgreSQL is shut down for longer than errorGrace, with claims moved and waiting
quick: true
claims: 4
run: {errorGrace: 2s, gates: [{name: app-login, connectivity: {postgres: {query: select count(*) from orders}}}]}
steps:
  - awaitMoved: 2
  - stop: Postgres
  - endure: 6
  - start: Postgres
expect: {phase: Completed, verified: 4}
---
name: postgres-away-45s
about: PostgreSQL is shut down for 45 seconds, within errorGrace
claims: 9
run: {errorGrace: 2m}
steps:
  - awaitMoved: 2
  - stop: Postgres
  - endure: 45
  - start: Postgres
expect: {phase: Completed, verified: 9}
---
name: postgres-away-bad
about: A revision that refuses logins meets an outage of PostgreSQL
quick: true
claims: 3
revision: BrokenNetwork
run: {errorGrace: 3s}
steps:
  - awaitMoved: 1
  - stop: Postgres
  - endure: 5
  - start: Postgres
expect: {phase: Halted, movedAtMost: 1, gate: app-login, says: LoginRefused}
---
name: turbulence
about: Owners edit, pause, hold, create and delete at random, while the function, PostgreSQL, Crossplane and the controller go and return
claims: 50
run:
  errorGrace: 10s
  cohorts:
    - {name: canary, selector: {matchLabels: {env: sandbox}}, soak: 3s}
    - {name: rest, maxInFlight: 8, soak: 1s}
steps:
  - turbulence: 30
expect: {phase: Completed, holdouts: [Deleting]}
---
name: turbulence-broken-network
about: The same turbulence, and a revision that refuses logins
claims: 50
seed: 100
revision: BrokenNetwork
run: {errorGrace: 10s}
steps:
  - turbulence: 20
expect: {phase: Halted, movedAtMost: 1}
---
name: turbulence-refused-update
about: The same turbulence, and a revision that the provider refuses
claims: 50
seed: 200
revision: RefusedUpdate
run: {errorGrace: 10s}
steps:
  - turbulence: 20
expect: {phase: Halted, movedAtMost: 1}
