name: killed-after-each-write
about: The controller gets SIGKILL after every write, before it sees the reply
claims: 3
interference: {killAfterWrites: true}
run: {timeout: 5m, errorGrace: 1m}
expect: {phase: Completed, verified: 3}
---
name: frozen-leader
about: The leader is frozen past its Lease, and thawed while its successor works
claims: 9
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - stop: Leader
  - takeover
  - awaitMoved: 4
  - start: Leader
expect: {phase: Completed, verified: 9}
---
name: api-server-restart
about: The API server is killed, and returns after five seconds
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - stop: ApiServer
  - endure: 5
  - start: ApiServer
expect: {phase: Completed, verified: 5}
---
name: etcd-restart
about: etcd is killed and restarted
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - restartEtcd
expect: {phase: Completed, verified: 5}
---
name: throttled-api
about: One request in five is answered with 429
interference: {throttle: 5}
run: {errorGrace: 1m}
expect: {phase: Completed, verified: 5}
---
name: failing-api
about: One request in twenty is answered with 500
interference: {fail: 20}
run: {errorGrace: 1m}
expect: {phase: Completed, verified: 5}
---
name: lost-replies
about: One write in four succeeds and is answered with 500
quick: true
interference: {loseReply: 4}
run: {errorGrace: 1m}
expect: {phase: Completed, verified: 5}
---
name: expired-watches
about: Every watch ends with 410 after two seconds
interference: {expireWatches: 2}
run: {errorGrace: 1m}
expect: {phase: Completed, verified: 5}
---
name: crossplane-down
about: Crossplane stands still for ten seconds, leaving every condition green
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - stop: Crossplane
  - endure: 10
  - start: Crossplane
expect: {phase: Completed, verified: 5}
---
name: crossplane-stays-down
about: Crossplane stands still past the deadline
claims: 9
run: {timeout: 15s}
steps:
  - awaitMoved: 2
  - stop: Crossplane
  - awaitAlert
  - start: Crossplane
expect: {phase: Completed, verified: 9}
---
name: function-down
about: The function answers nobody for ten seconds
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - stop: Function
  - endure: 10
  - start: Function
expect: {phase: Completed, verified: 5}
---
name: provider-down
about: The provider stands still for ten seconds
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - stop: Provider
  - endure: 10
  - start: Provider
expect: {phase: Completed, verified: 5}
---
name: target-recreated
about: The target revision is deleted, and Crossplane makes another with the same name and digest
steps:
  - awaitMoved: 2
  - delete: TargetRevision
expect: {phase: Completed, verified: 5}
---
name: target-deleted
about: The target revision is deleted after a revert, so that it stays gone
claims: 9
steps:
  - awaitMoved: 2
  - revertComposition
  - delete: TargetRevision
expect: {phase: Halted, movedAtMost: 5}
---
name: previous-revision-deleted
about: The revision that a rollback would need is deleted
steps:
  - awaitMoved: 2
  - delete: PreviousRevision
expect: {phase: Completed}
---
name: composition-reverted
about: The Composition is reverted, which renumbers the old revision above the target
steps:
  - awaitMoved: 2
  - revertComposition
expect: {phase: Completed, verified: 5}
---
name: xrd-removed
about: The XRD is deleted, and with it every claim; the databases are set to Orphan
baseEdits:
  - replace: "kind: Instance\n    spec:\n"
    with: "kind: Instance\n    spec:\n      deletionPolicy: {{ 'Delete' if params.restoreFrom else 'Orphan' }}\n"
steps:
  - awaitMoved: 2
  - delete: Xrd
expect: {phase: Completed, holdouts: [Deleting]}
---
name: rights-revoked
about: The controller loses all its rights for twenty seconds
run: {errorGrace: 1m}
steps:
  - awaitMoved: 2
  - stop: Rights
  - endure: 20
  - start: Rights
expect: {phase: Completed, verified: 5}
