# Only the instance `bad` should ever raise an alert.
rule_files: [alerts.yml]
tests:
  - name: a daemon that stays away is down, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'up{job="taskward", instance="bad"}', values: 1 0x10}
      - {series: 'up{job="taskward", instance="good"}', values: 1 0 0 1x8}
      - {series: 'up{job="other", instance="good"}', values: 0x11}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaskwardDown, exp_alerts: []}
      - eval_time: 7m
        alertname: TaskwardDown
        exp_alerts:
          - exp_labels: {instance: bad, job: taskward, severity: critical}
            exp_annotations:
              summary: "Taskward on bad does not answer"
              description: "Running tasks go on, but nothing is queued or delivered. Read the daemon's log, and start it again."

  - name: slots are nearly full only when they stay so
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_running{instance="bad"}', values: 9x20}
      - {series: 'taskward_tasks_running{instance="good"}', values: 10x10 8x10}
      - {series: 'taskward_slots_limit{instance="bad"}', values: 10x20}
      - {series: 'taskward_slots_limit{instance="good"}', values: 10x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: TaskwardSlotsNearlyFull, exp_alerts: []}
      - eval_time: 16m
        alertname: TaskwardSlotsNearlyFull
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "90% of the slots on bad are taken"
              description: "Look for forgotten tasks with `taskward list --all-sessions`, or raise `slots`."

  - name: a queue that moves is not stalled
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_queued{instance="bad"}', values: 4x40}
      - {series: 'taskward_tasks_queued{instance="good"}', values: 4x40}
      - {series: 'taskward_tasks_started_total{instance="bad"}', values: 7x40}
      - {series: 'taskward_tasks_started_total{instance="good"}', values: 7+1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: TaskwardQueueStalled, exp_alerts: []}
      - eval_time: 35m
        alertname: TaskwardQueueStalled
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "4 tasks on bad are queued, and none starts"
              description: "Long tasks hold their session's slots. Stop them, or raise the session's `slots`."

  - name: a caller's mistake is no refusal to page for
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_rejected_total{instance="bad", reason="storage"}', values: 0 0 1x20}
      - {series: 'taskward_tasks_rejected_total{instance="good", reason="invalid_request"}', values: 0+5x22}
    alert_rule_test:
      - eval_time: 3m
        alertname: TaskwardRefusingStarts
        exp_alerts:
          - exp_labels: {instance: bad, reason: storage, severity: critical}
            exp_annotations:
              summary: "Taskward on bad refuses starts: storage"
              description: "Free disk space, remove final tasks with `taskward clean`, or raise the limit."
      - {eval_time: 15m, alertname: TaskwardRefusingStarts, exp_alerts: []}

  - name: few tasks and cancelled ones do not make a failure rate
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_finished_total{instance="bad", status="failed"}', values: 0+3x40}
      - {series: 'taskward_tasks_finished_total{instance="bad", status="succeeded"}', values: 0+1x40}
      - {series: 'taskward_tasks_finished_total{instance="bad", status="cancelled"}', values: 0+9x40}
      - {series: 'taskward_tasks_finished_total{instance="few", status="failed"}', values: 0+0.1x40}
      - {series: 'taskward_tasks_finished_total{instance="good", status="failed"}', values: 0+1x40}
      - {series: 'taskward_tasks_finished_total{instance="good", status="succeeded"}', values: 0+3x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: TaskwardMostTasksFail
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "75% of the tasks on bad fail"
              description: "`taskward list --all-sessions` shows the latest, and `taskward status` the reason for each."

  - name: a lock is held long only if no waiter gets one
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_waiting_for_locks{instance="bad"}', values: 2x40}
      - {series: 'taskward_lock_wait_seconds_count{instance="bad"}', values: 5x40}
      - {series: 'taskward_tasks_waiting_for_locks{instance="good"}', values: 2x40}
      - {series: 'taskward_lock_wait_seconds_count{instance="good"}', values: 0+1x40}
    alert_rule_test:
      - {eval_time: 25m, alertname: TaskwardLockHeldLong, exp_alerts: []}
      - eval_time: 35m
        alertname: TaskwardLockHeldLong
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "2 tasks on bad wait for a lock, and none gets one"
              description: "`taskward list --all-sessions` names each lock and its holder."

  - name: a task past its limit is told for a while
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_over_limit_total{instance="bad", limit="memory"}', values: 0x20 1x20}
      - {series: 'taskward_tasks_over_limit_total{instance="bad", limit="processes"}', values: 3x41}
    alert_rule_test:
      - eval_time: 25m
        alertname: TaskwardTasksOverLimit
        exp_alerts:
          - exp_labels: {instance: bad, limit: memory, severity: warning}
            exp_annotations:
              summary: "Tasks on bad were stopped at their limit of memory"
              description: "`taskward list --all-sessions --status failed` shows them, and `taskward status` the program."
      - {eval_time: 40m, alertname: TaskwardTasksOverLimit, exp_alerts: []}

  - name: a loss is told for a while
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_finished_total{instance="bad", status="lost"}', values: 2x20 3x20}
      - {series: 'taskward_tasks_finished_total{instance="good", status="lost"}', values: 0x41}
    alert_rule_test:
      - {eval_time: 19m, alertname: TaskwardTasksLost, exp_alerts: []}
      - eval_time: 25m
        alertname: TaskwardTasksLost
        exp_alerts:
          - exp_labels: {instance: bad, status: lost, severity: warning}
            exp_annotations:
              summary: "Tasks on bad were lost"
              description: "The machine restarted or a keeper was killed, so their results are unknown. Run them again if need be."
      - {eval_time: 40m, alertname: TaskwardTasksLost, exp_alerts: []}

  - name: a loss before the first scrape is told too
    interval: 1m
    input_series:
      - {series: 'taskward_tasks_finished_total{instance="bad", status="lost"}', values: _x20 3x20}
    alert_rule_test:
      - eval_time: 25m
        alertname: TaskwardTasksLost
        exp_alerts:
          - exp_labels: {instance: bad, status: lost, severity: warning}
            exp_annotations:
              summary: "Tasks on bad were lost"
              description: "The machine restarted or a keeper was killed, so their results are unknown. Run them again if need be."
      - {eval_time: 40m, alertname: TaskwardTasksLost, exp_alerts: []}

  - name: starts are slow past a second
    interval: 1m
    input_series:
      - {series: 'taskward_task_start_latency_seconds_bucket{instance="bad", le="1"}', values: 0+9x20}
      - {series: 'taskward_task_start_latency_seconds_bucket{instance="bad", le="10"}', values: 0+10x20}
      - {series: 'taskward_task_start_latency_seconds_bucket{instance="bad", le="+Inf"}', values: 0+10x20}
      - {series: 'taskward_task_start_latency_seconds_bucket{instance="good", le="1"}', values: 0+10x20}
      - {series: 'taskward_task_start_latency_seconds_bucket{instance="good", le="10"}', values: 0+10x20}
      - {series: 'taskward_task_start_latency_seconds_bucket{instance="good", le="+Inf"}', values: 0+10x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: TaskwardSlowStarts, exp_alerts: []}
      - eval_time: 20m
        alertname: TaskwardSlowStarts
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "Tasks on bad take over a second to start"
              description: "The machine or its disk is overloaded."

  - name: the logs are measured against their limit
    interval: 1m
    input_series:
      - {series: 'taskward_log_bytes{instance="bad"}', values: 950x20}
      - {series: 'taskward_log_bytes{instance="good"}', values: 950x20}
      - {series: 'taskward_log_bytes_limit{instance="bad"}', values: 1000x20}
      - {series: 'taskward_log_bytes_limit{instance="good"}', values: 2000x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: TaskwardLogBudgetNearlyFull
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: "Logs on bad fill 95% of `total_bytes`"
              description: "At the limit the oldest logs are evicted, or with `evict = false` tasks are stopped."

  - name: a session is nearly full past nine tenths
    interval: 1m
    input_series:
      - {series: 'taskward_session_budget_max_ratio{instance="bad"}', values: 0.95x20}
      - {series: 'taskward_session_budget_max_ratio{instance="good"}', values: 0.85x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: TaskwardSessionBudgetNearlyFull
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: "A session on bad fills 95% of its `session_bytes`"
              description: "`taskward session list` shows which."

  - name: a busy delivery with a backlog is not stuck
    interval: 1m
    input_series:
      - {series: 'taskward_delivery_backlog{instance="bad", delivery="ci"}', values: 4x20}
      - {series: 'taskward_delivery_backlog{instance="bad", delivery="phone"}', values: 4x20}
      - {series: 'taskward_deliveries_total{instance="bad", delivery="ci", outcome="delivered"}', values: 5x20}
      - {series: 'taskward_deliveries_total{instance="bad", delivery="ci", outcome="failed"}', values: 0+1x20}
      - {series: 'taskward_deliveries_total{instance="bad", delivery="phone", outcome="delivered"}', values: 5+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TaskwardDeliveryStuck, exp_alerts: []}
      - eval_time: 12m
        alertname: TaskwardDeliveryStuck
        exp_alerts:
          - exp_labels: {instance: bad, delivery: ci, severity: warning}
            exp_annotations:
              summary: "Delivery ci on bad is stuck, with 4 events waiting"
              description: "`taskward notify status` shows its last error."

  - name: a failed attempt is not yet given up
    interval: 1m
    input_series:
      - {series: 'taskward_deliveries_total{instance="bad", delivery="ci", outcome="given_up"}', values: 0 0 1x20}
      - {series: 'taskward_deliveries_total{instance="good", delivery="ci", outcome="failed"}', values: 0+1x22}
    alert_rule_test:
      - eval_time: 3m
        alertname: TaskwardDeliveryGaveUp
        exp_alerts:
          - exp_labels: {instance: bad, delivery: ci, outcome: given_up, severity: warning}
            exp_annotations:
              summary: "Delivery ci on bad has given up events"
              description: "They will not be sent again. `taskward notify status` shows why."
      - {eval_time: 20m, alertname: TaskwardDeliveryGaveUp, exp_alerts: []}

  - name: an actor's restart is told for a while
    interval: 1m
    input_series:
      - {series: 'taskward_actor_restarts_total{instance="bad", actor="task"}', values: 0 0 1x20}
      - {series: 'taskward_actor_restarts_total{instance="good", actor="task"}', values: 0x22}
    alert_rule_test:
      - eval_time: 3m
        alertname: TaskwardActorRestarted
        exp_alerts:
          - exp_labels: {instance: bad, actor: task, severity: warning}
            exp_annotations:
              summary: "A task actor on bad failed and was replaced"
              description: "This is a bug in Taskward. The daemon's log has the cause."
      - {eval_time: 20m, alertname: TaskwardActorRestarted, exp_alerts: []}
